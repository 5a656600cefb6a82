"""Time reading PDFs and OCR on a Dask cluster with one worker and with two, and with no cluster.

    python -m benchmarks.cluster [--copies 5] [--scans 24]

Each time is that of a whole audit with no cache. The cluster is on this machine, and each worker
has one thread. The processor time is that of the command, the scheduler and the workers together.
The load is the system's average over the last minute. Not for Windows.
"""

import argparse
import logging
import os
import shutil
import tempfile
from pathlib import Path

from distributed import Client, LocalCluster

from benchmarks.processes import LAYOUT, audit
from templateleak_core import load
from templateleak_core.datasets.demo.folder import write_demo

_SCAN_PIXELS = 1650
"""The long side of a letter page at 150 dots an inch."""


def write_data(scratch: Path, copies: int, scans: int) -> dict[str, tuple[Path, str]]:
    """Write copies of the demo's PDFs, and pictures of its pages. Return what to audit, and how."""
    pdfs, pictures = scratch / "pdfs", scratch / "pictures"
    (pdfs / "0").mkdir(parents=True)
    pictures.mkdir()
    write_demo(pdfs / "0")
    demo = load(pdfs / "0", cache=False)
    for page in range(len(demo))[:: max(len(demo) // scans, 1)][:scans]:
        if image := demo.page_image(page, _SCAN_PIXELS):
            image.save(pictures / f"page-{page}.jpg")
    for copy in range(1, copies):
        shutil.copytree(pdfs / "0", pdfs / str(copy))
    return {
        f"{len(list(pdfs.rglob('*.pdf'))):,} PDFs": (pdfs, LAYOUT),
        f"OCR of {len(list(pictures.iterdir()))} pages": (pictures, "--signal=text"),
    }


def processor_seconds(client: Client | None) -> float:
    """Return the time used so far by this process, the workers, and their finished children."""
    everyone = [os.times(), *(client.run(os.times).values() if client else [])]
    return float(sum(sum(times[:4]) for times in everyone))


def measure(work: dict[str, tuple[Path, str]], where: str, client: Client | None) -> None:
    scheduler = ["--scheduler", client.scheduler.address] if client else []
    for title, (folder, signal) in work.items():
        before = processor_seconds(client)
        seconds = audit(folder, signal, *scheduler).seconds
        used = processor_seconds(client) - before
        print(
            f"{title:<18}{where:<12}{seconds:7.1f} s {used:7.1f} s of processor time, "
            f"load {os.getloadavg()[0]:.1f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=5, help="of the demo's PDFs")
    parser.add_argument("--scans", type=int, default=24, help="pages to read with OCR")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TEMPLATELEAK_HOME"] = str(Path(scratch, "home"))
        work = write_data(Path(scratch), arguments.copies, arguments.scans)
        for folder, signal in work.values():
            audit(folder, signal)  # Compiles the kernels.
        measure(work, "no cluster", None)
        for workers, where in ((1, "1 worker"), (2, "2 workers")):
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=logging.ERROR,
            )
            with cluster, Client(cluster, set_as_default=False) as client:
                measure(work, where, client)


if __name__ == "__main__":
    main()
