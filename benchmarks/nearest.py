"""Measure how far a page's nearest match falls short of the true one, among near-copies.

    python -m benchmarks.nearest [FOLDER] [--pages 30000] [--sample 20]

The data is that of `benchmarks.scaling`, with three templates. Each sampled test page is scored
against every training page.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.scaling import written
from templateleak_core import audit, load

CASES = (
    ("boxes", "layout"),
    ("boxes", "aligned"),
    ("boxes", "combined"),
    ("forms", "wording"),
    ("forms", "text"),
    ("forms", "combined"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/benchmark"))
    parser.add_argument("--pages", type=int, default=30_000)
    parser.add_argument("--sample", type=int, default=20, help="test pages to score in full")
    arguments = parser.parse_args()
    for kind, signal in CASES:
        dataset = load(written(arguments.folder, kind, arguments.pages, True), cache=False)
        result, train = audit(dataset, signal=signal, cache=False), dataset.split_pages("train")
        test = dataset.split_pages("test")[: arguments.sample]
        grouping = result.settings.grouping
        best = [
            result.signal.score(dataset, grouping, train, np.full(len(train), page)).max()
            for page in test
        ]
        errors = best - result.nearest_reference()[1][test]
        print(
            f"{signal:<10}{kind:<7}{np.mean(errors < 1e-6):5.0%} exact, short by "
            f"{errors.mean():.3f} on average and {errors.max():.3f} at most",
            flush=True,
        )


if __name__ == "__main__":
    main()
