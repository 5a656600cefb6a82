"""Time a whole process. Linux only, for its memory figure."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LAYOUT = "--signal=layout"


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    output: dict[str, Any]
    processor_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.gigabytes:6.2f} GB"


def measure(*words: object, home: str = "") -> Measured:
    """Run a module that prints JSON, and return its time, peak memory and output."""
    command = [sys.executable, "-m", *map(str, words)]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "TEMPLATELEAK_HOME": home or empty}
        started = time.perf_counter()
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise SystemExit(f"This failed: {' '.join(command)}")
        output.seek(0)
        busy = usage.ru_utime + usage.ru_stime
        return Measured(seconds, usage.ru_maxrss * 1024 / 1e9, json.load(output), busy)


def audit(path: Path, *options: object, home: str = "", runs: int = 1) -> Measured:
    """Time the audit command, and return the median run. With no `home`, it uses no cache."""
    words = ("templateleak_core", "audit", path, "--json", *options, *["--no-cache"] * (not home))
    return median([measure(*words, home=home) for _ in range(runs)])


def median(runs: Sequence[Measured]) -> Measured:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("folder", nargs="?", type=Path, default=Path("build/benchmark"))
    options.add_argument("--runs", type=int, default=3)
    return options


def generated(folder: Path, *options: str) -> Path:
    """Generate the data set if it is missing, in a separate process.

    Otherwise it would count in every measurement: a child's peak memory starts from its parent's.
    """
    if not (folder / "parquet").exists():
        subprocess.run([sys.executable, "-m", "benchmarks.generate", folder, *options], check=True)
    return folder
