"""Time loading a folder of PDFs: on one core, on all, and again after one file has changed.

    python -m benchmarks.pdfs [--copies 20]

The folder holds copies of the demo. Linux only.
"""

import argparse
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.evaluate import seconds
from templateleak_core import load
from templateleak_core.datasets.demo.folder import write_demo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=20)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TEMPLATELEAK_HOME"] = str(Path(scratch, "home"))
        folder, cores = Path(scratch, "pdfs"), os.sched_getaffinity(0)
        (folder / "0").mkdir(parents=True)
        write_demo(folder / "0")
        for copy in range(1, parser.parse_args().copies):
            shutil.copytree(folder / "0", folder / str(copy))
        files, work = list(folder.rglob("*.pdf")), partial(load, folder)
        os.sched_setaffinity(0, {min(cores)})
        print(f"{len(files):,} files on 1 core: {seconds(partial(work, cache=False)):.1f} s")
        os.sched_setaffinity(0, cores)
        print(f"on {len(cores)} cores: {seconds(work):.1f} s")
        files[0].touch()
        print(f"with one changed: {seconds(work):.1f} s")


if __name__ == "__main__":
    main()
