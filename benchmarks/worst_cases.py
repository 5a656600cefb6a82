"""Time audits of the data sets and settings that are hardest for the exact join.

python -m benchmarks.worst_cases [FOLDER]
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.generate import Pages, random_boxes, write_parquet
from benchmarks.processes import LAYOUT, audit, generated, parser


def write_copies(folder: Path, count: int, size: int, edit_rate: float) -> Path:
    """Write copies of one template of `size` boxes, each box replaced at `edit_rate`.

    A tenth of the pages are in test.
    """
    rng = np.random.default_rng(0)
    template, kinds = random_boxes(rng, size)
    boxes, classes = np.tile(template, (count, 1)), np.tile(kinds, count)
    edited = rng.random(len(boxes)) < edit_rate
    boxes[edited], classes[edited] = random_boxes(rng, int(edited.sum()))
    pages = Pages([f"{n}.png" for n in range(count)], np.arange(count + 1) * size, boxes, classes)
    write_parquet(pages, 0, count // 10, folder / "test.parquet")
    write_parquet(pages, count // 10, count, folder / "train.parquet")
    return folder


def main() -> None:
    full = generated(parser(__doc__).parse_args().folder) / "parquet"
    cases = {
        "100,000 identical pages": (100_000, 25, 0.0),
        **{f"{n:,} near-copies": (n, 25, 0.15) for n in (25_000, 50_000, 100_000)},
        "100 pages of 10,000 boxes": (100, 10_000, 0.1),
    }
    for title, case in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            print(
                f"{title:<28}{audit(write_copies(Path(folder), *case), LAYOUT, runs=3)}", flush=True
            )
    for options in ("--bins=16", "--bins=8", "--bins=4", "--tau=0.3", "--tau=0.05"):
        print(f"{'487k pages, ' + options:<28}{audit(full, LAYOUT, options)}", flush=True)


if __name__ == "__main__":
    main()
