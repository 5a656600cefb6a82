"""A real Dask scheduler and workers, each a process of its own, on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from distributed import Client

from tests.conftest import REPOSITORY


@contextmanager
def dask_cluster(folder, workers=2):
    """Yields the address, the scheduler's process and those of the workers.

    Like other machines, they have a workspace of their own, and no Hugging Face token.
    """
    environment = {name: value for name, value in os.environ.items() if name != "HF_TOKEN"}
    environment |= {"PYTHONPATH": str(REPOSITORY), "TEMPLATELEAK_HOME": str(folder / "their-home")}
    environment["HF_HOME"] = str(folder / "their-hub")
    with ExitStack() as stack:

        def start(*words):
            common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *common, "--scheduler-file", file],
                env=environment,
                cwd=folder,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        scheduler = start("scheduler", "--port", "0")
        started = [start("worker", "--nthreads", "2", "--no-nanny") for _ in range(workers)]
        while not (file.exists() and file.read_text().rstrip().endswith("\n}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        if workers:
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(workers, 90)
        yield address, scheduler, started
