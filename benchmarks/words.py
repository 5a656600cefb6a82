"""Time audits of scans beside Tesseract, and of more and more pages of words.

    python -m benchmarks.words [--scans FOLDER] [--pages 10000,100000]

Tesseract must be on the PATH for --scans. It only reads the pictures, with one process a core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.processes import audit
from templateleak_core._runtime.compiled import cores


def tesseract_seconds(folder: Path) -> float:
    def read(picture: Path) -> None:
        command = ["tesseract", str(picture), "stdout", "--psm", "11"]
        subprocess.run(
            command, env=os.environ | {"OMP_THREAD_LIMIT": "1"}, capture_output=True, check=True
        )

    started = time.perf_counter()
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(read, sorted(folder.rglob("*.jpg"))))
    return time.perf_counter() - started


def paperwork(folder: Path, pages: int) -> Path:
    """Write the pages in a separate process: a child's peak memory starts from its parent's."""
    subprocess.run([sys.executable, "-m", "benchmarks.paperwork", folder, str(pages)], check=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=Path, help="a data set of JPEGs")
    parser.add_argument("--pages", default="10000,100000")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        audit(paperwork(Path(scratch, "few"), 100))  # Compiles the kernels.
        if arguments.scans:
            reading = tesseract_seconds(arguments.scans)
            print(f"{'Tesseract':<16}{reading:7.2f} s", flush=True)
            for title in ("first audit", "second audit"):
                run = audit(arguments.scans, home=f"{scratch}/home")
                print(f"{title:<16}{run} {run.seconds / reading:6.2f}×", flush=True)
        first = 0.0
        for pages in map(int, filter(None, arguments.pages.split(","))):
            run = audit(paperwork(Path(scratch, str(pages)), pages))
            first = first or run.seconds
            print(f"{pages:>9,} pages {run} {run.seconds / first:6.2f}×", flush=True)


if __name__ == "__main__":
    main()
