"""Time scoring on the 33,061 test pages of the benchmark's data set.

    python -m benchmarks.evaluate [FOLDER] [--runs 3]

The predictions are noise around the truth, and serve only to be timed.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.generate import random_boxes
from benchmarks.processes import generated, parser
from templateleak_core._runtime.messages import silent
from templateleak_core.datasets.loading.load import load
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.settings import Settings
from templateleak_core.scoring.detection.precision import reference_precision
from templateleak_core.scoring.detection.task import DETECTION, ScoredBoxes
from templateleak_core.scoring.detection.truth import BoxTruth
from templateleak_core.scoring.evaluator import Evaluator
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.settings import Scoring
from templateleak_core.scoring.sources import file_source
from templateleak_core.similarity.settings import Grouping

PER_TRUE_BOX, FALSE_PER_PAGE = 3, 20
"""Detections for each true box, and further false ones on each page."""


def write_predictions(truth: BoxTruth, path: Path) -> int:
    rng = np.random.default_rng(0)
    near = np.tile(truth.xywh, (PER_TRUE_BOX, 1))
    near = np.abs(near + rng.normal(0, 3, near.shape))
    false_boxes, classes = random_boxes(rng, FALSE_PER_PAGE * len(truth))
    pages = np.append(
        np.tile(truth.item_pages, PER_TRUE_BOX), np.arange(len(truth)).repeat(FALSE_PER_PAGE)
    )
    columns = {
        "image_id": truth.pages[pages],
        "category_id": np.append(np.tile(truth.classes, PER_TRUE_BOX), classes),
        "bbox": np.vstack([near, false_boxes]).round(2).tolist(),
        "score": np.append(rng.random(len(near)), rng.random(len(false_boxes)) / 4).round(5),
    }
    pd.DataFrame(columns).to_json(path, orient="records")
    return len(pages)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    arguments = parser(__doc__).parse_args()
    generated(arguments.folder)
    evaluator = Evaluator(Auditor(load(arguments.folder / "parquet", cache=False), cache=False))
    settings, times = Settings(Grouping(), 0.8), dict[str, list[float]]()
    evaluator.auditor.audit(settings)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "predictions.json"
        count = write_predictions(BoxTruth.of(evaluator.auditor.dataset, "test"), path)
        print(f"{count:,} detections on {len(evaluator.truth(settings, DETECTION)):,} pages")
        for run in range(arguments.runs):
            source = replace(file_source("noise", path, MappingChoices()), version=run)
            moved = replace(settings, tau=0.7 + run / 100)
            score = partial(evaluator.evaluate, scoring=Scoring(), sources=[source])
            for title, work in {
                "read, match and score": partial(score, settings, intervals=False),
                "move τ: audit and score": partial(score, moved, intervals=False),
                "intervals": partial(score, moved),
            }.items():
                times.setdefault(title, []).append(seconds(work))
        model = evaluator.model(source, settings, silent)
        slices = score(settings, intervals=False).slicing.slices
    assert isinstance(model, ScoredBoxes)
    truth, found = model.truth, model.predictions

    def score_slices() -> None:
        fresh = ScoredBoxes(truth, found)
        for pages in slices.values():
            fresh.slice_score(pages, 100)

    times["match, and score 4 slices"] = [seconds(score_slices) for _ in range(arguments.runs)]
    reference = partial(reference_precision, truth, found.detections, slices["full"], 100)
    times["pycocotools, 1 slice"] = [seconds(reference)]
    for title, runs in times.items():
        print(f"{title:<26}{statistics.median(runs):6.2f} s")


if __name__ == "__main__":
    main()
