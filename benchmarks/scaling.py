"""Show how each signal's time grows with ten times the pages, and its memory.

    python -m benchmarks.scaling [FOLDER] [--pages 3000,20000] [--only layout,forms]

Each size is audited, and so is ten times that size: once with a template for every ten pages, and
once with all pages near-copies of three templates. Times are the processor's, for a whole process
with no cache. "Net" is the growth without the start-up, which is the time for 100 pages.
"""

import argparse
import subprocess
import sys
from itertools import product
from pathlib import Path

from benchmarks.processes import Measured, audit

CASES = (
    ("boxes", "combined"),
    ("boxes", "aligned"),
    ("boxes", "layout"),
    ("many-boxes", "layout"),
    ("boxes", "layout --method=minhash"),
    ("boxes", "layout --method=minhash --no-verify"),
    ("forms", "combined"),
    ("forms", "wording"),
    ("forms", "text"),
    ("forms", "questions"),
    ("forms", "business"),
    ("pictures", "image"),
    ("documents", "headings"),
)
"""The kind of data, from `scaling_data.WRITERS`, and the signal with its options."""


def written(folder: Path, kind: str, pages: int, near_copies: bool) -> Path:
    """Return a data set. If it is missing, another process writes it, to keep this one small."""
    templates = 3 if near_copies else pages // 10
    data = folder / "scaling" / f"{kind}-{pages}-{templates}"
    if not data.exists():
        words = map(str, (data, kind, pages, templates))
        subprocess.run([sys.executable, "-m", "benchmarks.scaling_data", *words], check=True)
    return data


def measure(folder: Path, kind: str, signal: str, pages: int, near_copies: bool) -> Measured:
    return audit(written(folder, kind, pages, near_copies), *f"--signal={signal}".split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/benchmark"))
    parser.add_argument("--pages", default="3000,20000", help="the smaller size of each pair")
    parser.add_argument("--only", default="", help="signals or kinds of data; all by default")
    parser.add_argument("--near-copies", action="store_true", help="leave out the varied data")
    parser.add_argument("--varied", action="store_true", help="leave out the near-copies")
    arguments = parser.parse_args()
    mixes = [False] * (not arguments.near_copies) + [True] * (not arguments.varied)
    only, sizes = set(arguments.only.split(",")), list(map(int, arguments.pages.split(",")))
    print(f"{'Signal':<36}{'Data':<24}{'Pages':>7}  Seconds  Tenfold  Growth     Net  Tenfold GB")
    for kind, signal in CASES:
        if arguments.only and not only & {kind, signal}:
            continue
        # The first run may compile the kernels.
        start_up = min(
            measure(arguments.folder, kind, signal, 100, True).processor_seconds for _ in "12"
        )
        for near_copies, pages in product(mixes, sizes):
            small, large = (
                measure(arguments.folder, kind, signal, count, near_copies)
                for count in (pages, 10 * pages)
            )
            before, after = small.processor_seconds, large.processor_seconds
            # A difference of under half a second is mostly noise.
            net = (
                f"{(after - start_up) / (before - start_up):.1f}×"
                if before > start_up + 0.5
                else "–"
            )
            print(
                f"{signal:<36}{kind + ', near-copies' * near_copies:<24}{pages:>7,}{before:9.1f}"
                f"{after:9.1f}{after / before:7.1f}×{net:>8}{large.gigabytes:12.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
