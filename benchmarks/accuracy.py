"""Grade the default signal on public data, with no options and with each set left out in turn.

    python -m benchmarks.accuracy FOLDER [--signals wording,text]

FOLDER holds the sets that `grading.py` names. The first run takes some minutes of OCR.

For the left-out figure, the two thresholds of the default signal are chosen on the other sets: in
the middle of the region where most of those meet their targets.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.ndimage import distance_transform_edt

from benchmarks.grading import GRADERS, Grade, Grader
from templateleak_core import Audit, audit, load
from templateleak_core.similarity.matching.forest import components
from templateleak_core.similarity.matching.pairs import reaches
from templateleak_core.similarity.signals import blank_forms, wording
from templateleak_core.similarity.signals.evidence import evidence_of
from templateleak_core.similarity.signals.registry import SIGNALS

WORDING_TAUS = (0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75)
BLANK_FORM_TAUS = (0.7, 0.73, 0.76, 0.78, 0.8, 0.82, 0.84, 0.87, 0.9)
Cell = tuple[int, int]


def grade_grid(result: Audit, grader: Grader) -> dict[Cell, Grade]:
    """Return the grade under each pair of thresholds, scoring the audit's pairs again."""
    dataset, grades = result.dataset, dict[Cell, Grade]()
    pairs = result.matches.forest + result.matches.sample
    pairs = pairs[pairs.similarity >= 0.4]
    for (row, wording_tau), (column, blank_form_tau) in product(
        enumerate(WORDING_TAUS), enumerate(BLANK_FORM_TAUS)
    ):
        if column and evidence_of(dataset).blank_forms is None:
            grades[row, column] = grades[row, 0]
            continue
        with (
            patch.object(wording, "SIGNAL", replace(wording.SIGNAL, default_tau=wording_tau)),
            patch.object(blank_forms, "TAU", blank_form_tau),
        ):
            scores = result.signal.score(
                dataset, result.settings.grouping, pairs.first, pairs.second
            )
        links = pairs[reaches(scores, result.settings.tau)]
        grades[row, column] = grader(
            dataset, components(links.first, links.second, result.clusters.labels >= 0)
        )
    return grades


def middle_of_plateau(grids: list[dict[Cell, Grade]]) -> Cell:
    """Of the cells where most sets pass, return the one furthest from any where fewer do."""
    passes = np.sum([[grade.passed for grade in grid.values()] for grid in grids], axis=0)
    best = (passes == passes.max()).reshape(len(WORDING_TAUS), -1)
    depth = distance_transform_edt(np.pad(best, 1))[1:-1, 1:-1]
    deepest = np.argwhere(depth == depth.max())
    row, column = deepest[np.abs(deepest - np.argwhere(best).mean(axis=0)).sum(axis=1).argmin()]
    return int(row), int(column)


def describe(grade: Grade) -> str:
    return grade.text + " (missed)" * (not grade.passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--signals", default="", help="also grade these, each at its default τ")
    arguments = parser.parse_args()
    results = {name: audit(load(arguments.folder / name)) for name in GRADERS}
    grids = {name: grade_grid(results[name], grader) for name, grader in GRADERS.items()}
    print(
        "| Set | With no options | Thresholds chosen without it | With those |\n|---|---|---|---|"
    )
    for name, grader in GRADERS.items():
        default = grader(results[name].dataset, results[name].clusters.labels)
        row, column = middle_of_plateau([grid for other, grid in grids.items() if other != name])
        chosen = f"{WORDING_TAUS[row]}, {BLANK_FORM_TAUS[column]}"
        print(
            f"| `{name}` | {describe(default)} | {chosen} | {describe(grids[name][row, column])} |"
        )
    print(f"\nSets that meet their targets; blank forms' threshold across: {BLANK_FORM_TAUS}")
    for row, tau in enumerate(WORDING_TAUS):
        counts = (
            sum(g[row, column].passed for g in grids.values())
            for column in range(len(BLANK_FORM_TAUS))
        )
        print(f"wording {tau:<5}", *counts)
    for signal, (name, grader) in product(
        filter(None, arguments.signals.split(",")), GRADERS.items()
    ):
        if SIGNALS[signal].missing_input(dataset := results[name].dataset) is None:
            grade = grader(dataset, audit(dataset, signal=signal).clusters.labels)
            print(f"{signal:<9}{name:<16}{grade.text}")


if __name__ == "__main__":
    main()
