"""Average precision from pycocotools itself, as a check on `precision.py`."""

import contextlib
import io
import threading
from typing import Any

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core.scoring.detection.truth import BoxTruth, Detections

_QUIET = threading.Lock()
"""pycocotools prints, and standard output belongs to the whole process."""


def reference_precision(
    truth: BoxTruth, found: Detections, chosen: Flags, cap: int | None
) -> Floats:
    """Return what `Ranking.precision` does for the chosen pages, as pycocotools computes it."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    classes = list(range(len(truth.dataset.classes)))
    images = truth.tie_order[chosen].tolist()

    def index(pages: Ints, xywh: Floats, labels: Ints, key: str, values: Any) -> Any:
        keep = chosen[pages]
        columns = (truth.tie_order[pages], xywh, xywh[:, 2] * xywh[:, 3], labels, values)
        rows = zip(*(column[keep].tolist() for column in columns), strict=True)
        names = ("image_id", "bbox", "area", "category_id", key)
        coco: Any = COCO()
        coco.dataset = {
            "images": [{"id": image} for image in images],
            "categories": [{"id": label} for label in classes],
            # Numbered from 1, since pycocotools takes a match with id 0 for no match.
            "annotations": [
                dict(zip(names, row, strict=True), id=number) for number, row in enumerate(rows, 1)
            ],
        }
        coco.createIndex()
        return coco

    with _QUIET, contextlib.redirect_stdout(io.StringIO()):
        scorer: Any = COCOeval(
            index(truth.item_pages, truth.xywh, truth.classes, "iscrowd", truth.crowd),
            index(found.pages, found.xywh, found.classes, "score", found.scores),
            "bbox",
        )
        scorer.params.maxDets = [cap or len(found) + 1]
        scorer.params.areaRng, scorer.params.areaRngLbl = [[0, np.inf]], ["all"]
        scorer.evaluate()
        scorer.accumulate()
    # `scorer.stats` is only right for a cap of 100.
    precision = scorer.eval["precision"][..., 0, 0].mean(axis=1).T
    return np.asarray(np.where(precision < 0, np.nan, precision), np.float64)
