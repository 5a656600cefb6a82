"""Time scoring on the 33,061 test pages of the benchmark's data set.

    python -m benchmarks.evaluate [FOLDER] [--runs 3]

The predictions are noise around the truth, and serve only to be timed.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.generate import generate, random_boxes
from templateleak_core.auditing.auditor import Auditor
from templateleak_core.loading.load import load
from templateleak_core.models.sources import file_source
from templateleak_core.predictions.mapping import Choices
from templateleak_core.scoring.evaluator import Evaluator
from templateleak_core.scoring.truth import Truth
from templateleak_core.settings import Grouping, Scoring, Settings

COPIES, STRAYS = 3, 20
"""Detections for each true box, and further false ones on each page."""


def write_predictions(truth: Truth, path: Path) -> int:
    rng = np.random.default_rng(0)
    near = np.tile(truth.xywh, (COPIES, 1))
    near = np.abs(near + rng.normal(0, 3, near.shape))
    strays, classes = random_boxes(rng, STRAYS * len(truth))
    pages = np.append(np.tile(truth.box_pages, COPIES), np.arange(len(truth)).repeat(STRAYS))
    columns = {
        "image_id": truth.pages[pages],
        "category_id": np.append(np.tile(truth.classes, COPIES), classes),
        "bbox": np.vstack([near, strays]).round(2).tolist(),
        "score": np.append(rng.random(len(near)), rng.random(len(strays)) / 4).round(5),
    }
    pd.DataFrame(columns).to_json(path, orient="records")
    return len(pages)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/benchmark"))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if not (arguments.folder / "parquet").exists():
        generate(arguments.folder)
    evaluator = Evaluator(Auditor(load(arguments.folder / "parquet", cache=False), cache=False))
    settings, times = Settings(Grouping(), 0.8), dict[str, list[float]]()
    evaluator.auditor.audit(settings)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "predictions.json"
        count = write_predictions(evaluator.truth(settings), path)
        print(f"{count:,} detections on {len(evaluator.truth(settings)):,} pages")
        for run in range(arguments.runs):
            source = replace(file_source("noise", path, Choices()), version=run)
            moved = replace(settings, tau=0.7 + run / 100)
            score = partial(evaluator.evaluate, scoring=Scoring(), sources=[source])
            for title, work in {
                "read, match and score": partial(score, settings, intervals=False),
                "move τ: audit and score": partial(score, moved, intervals=False),
                "intervals": partial(score, moved),
            }.items():
                times.setdefault(title, []).append(seconds(work))
    for title, runs in times.items():
        print(f"{title:<26}{statistics.median(runs):6.2f} s")


if __name__ == "__main__":
    main()
