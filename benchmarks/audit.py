"""Time whole `templateleak audit` processes on a data set of CommonForms' size.

    python -m benchmarks.audit [FOLDER] [--runs 3]

The data set is generated in FOLDER unless it is there already. Linux only, for its memory figure.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(path: Path, home: Path, *options: str) -> tuple[float, float, float]:
    """Seconds, peak gigabytes, and the overlap fraction that the process reported."""
    command = [sys.executable, "-m", "templateleak_core", "audit", str(path), "--json", *options]
    environment = {**os.environ, "TEMPLATELEAK_HOME": str(home)}
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise SystemExit(f"This failed: {' '.join(command)}")
        output.seek(0)
        return seconds, usage.ru_maxrss * 1024 / 1e9, json.load(output)["overlap"]["fraction"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/benchmark"))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    folder = arguments.folder
    if not (folder / "parquet").exists():
        # In its own process, because a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", "benchmarks.generate", str(folder)], check=True)
    cases = {
        "parquet, no cache": ("parquet", "--no-cache"),
        "COCO JSON, no cache": ("coco", "--no-cache"),
        "parquet, cached": ("parquet",),
    }
    with tempfile.TemporaryDirectory() as home:
        measure(folder / "parquet", Path(home))  # Compiles the kernels and fills the cache.
        for title, (name, *options) in cases.items():
            runs = [measure(folder / name, Path(home), *options) for _ in range(arguments.runs)]
            seconds, gigabytes, overlap = map(statistics.median, zip(*runs, strict=True))
            print(f"{title:<22}{seconds:6.1f} s {gigabytes:5.2f} GB   overlap {overlap:.4f}")


if __name__ == "__main__":
    main()
