"""The detection task: a detector's boxes, scored by COCO's mAP@0.50:0.95."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import InputError, Progress, counted, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.detection.mapping import MappedDetections, map_detections
from templateleak_core.scoring.detection.precision import (
    Ranking,
    match_detections,
    reference_precision,
)
from templateleak_core.scoring.detection.results_json import read_results, write_results
from templateleak_core.scoring.detection.truth import BoxTruth
from templateleak_core.scoring.detection.yolo_text import CLASS_LIST, read_folder
from templateleak_core.scoring.predictions.raw import MappingChoices, RawDetections, RawPredictions
from templateleak_core.scoring.task import (
    CONFIDENT,
    EmptyPages,
    PageResult,
    PredictionFile,
    ScoredModel,
    SliceScore,
    Task,
    Truth,
)

_JSON = (".json", ".json.gz")
_NOTES = ("readme", "license", "licence", "notes")


@dataclass(frozen=True)
class BoxScore(SliceScore):
    class_heading = "AP by class"
    shown_if_different = ("Uncapped",)

    boxes: int
    ap50: float | None
    uncapped: float | None
    """`score` with no limit on the detections of a page."""

    @property
    def items(self) -> int:
        return self.boxes

    def row(self) -> dict[str, float | None]:
        overall = {"boxes": self.boxes, "map": self.score, "ap50": self.ap50}
        by_class = {f"ap_{label}": score for label, score in self.per_class.items()}
        return overall | {"uncapped_map": self.uncapped} | by_class

    def columns(self) -> dict[str, float | None]:
        by_class = {f"{name} AP": score for name, score in self.per_class.items()}
        return {"mAP": self.score, "Uncapped": self.uncapped, "AP50": self.ap50} | by_class


class ScoredBoxes(ScoredModel):
    truth: BoxTruth
    predictions: MappedDetections
    legend = ("true box", "prediction that covers one (IoU 0.5 or more)", "false prediction")

    def __init__(self, truth: BoxTruth, predictions: MappedDetections) -> None:
        self.truth, self.predictions = truth, predictions
        self.hits = match_detections(truth, predictions.detections)
        self._ranking = Ranking.of(truth, self.hits)
        self._most_detections = int(self.hits.ranks.max(initial=-1)) + 1
        self._precisions: MemoryCache[Floats] = MemoryCache(512)

    def class_statistics(self, weights: Floats, cap: int | None) -> Floats:
        """Return each class's AP under these page weights, or NaN if it has no true box."""
        return np.asarray(self._ranking.precision(weights, cap).mean(axis=1))

    def statistics_on(self, pages: Flags, cap: int) -> Callable[[Floats], Floats]:
        curves, counts = self._ranking.curves(pages, cap), self.truth.class_counts
        return lambda weights: curves.precision(weights, counts(weights * pages)).mean(axis=1)

    def score_from(self, statistics: Floats) -> float | None:
        return _mean_or_none(statistics)

    def classes_present(self, statistics: Floats) -> Flags:
        return ~np.isnan(statistics)

    def score(self, pages: Flags, cap: int) -> float | None:
        return _mean_or_none(self._precision(pages, cap, "fast"))

    def slice_score(self, pages: Flags, cap: int, scorer: str = "fast") -> BoxScore:
        precision = self._precision(pages, cap, scorer)
        dataset = self.truth.dataset
        used = np.flatnonzero(dataset.class_counts.any(axis=1))
        return BoxScore(
            pages=int(pages.sum()),
            boxes=int(self.truth.page_counts[pages].sum()),
            score=_mean_or_none(precision),
            ap50=_mean_or_none(precision[:, 0]),
            uncapped=_mean_or_none(self._precision(pages, None, scorer)),
            per_class={dataset.classes[index]: _mean_or_none(precision[index]) for index in used},
        )

    def group_scores(self, groups: Ints, cap: int) -> Floats:
        return self._ranking.group_scores(groups, cap)

    def score_empty_pages(self, pages: Flags) -> EmptyPages:
        found, confident = np.diff(self.hits.offsets)[pages], self.confident_counts[pages]
        return EmptyPages(
            int(pages.sum()), int(found.sum()), int(confident.sum()), int((confident > 0).sum())
        )

    def worst_first(self, pages: Flags) -> Ints:
        """Order by each page's mAP. An empty page scores 0 if it has a confident prediction."""
        chosen = np.flatnonzero(pages)
        scores, false = self.page_scores[chosen], self.confident_counts[chosen]
        empty = np.isnan(scores)
        return chosen[np.lexsort((-false * empty, np.where(empty, false == 0, scores)))]

    def on_page(self, page: int, confidence: float) -> PageResult:
        truth, hits = self.truth, self.hits
        rows = np.arange(hits.offsets[page], hits.offsets[page + 1])
        rows = rows[(hits.detections.scores[rows] >= confidence) & (hits.ignored[rows] & 1 == 0)]
        right = hits.true[rows] & 1 == 1
        boxes = hits.detections.xywh[rows] / np.tile(truth.sizes[page], 2)
        return PageResult(
            score=_mean_or_none(self.page_scores[page : page + 1]),
            found=int(right.sum()),
            false=int((~right).sum()),
            true_boxes=truth.dataset.page_boxes(int(truth.pages[page])),
            right_boxes=boxes[right],
            false_boxes=boxes[~right],
        )

    def warnings(self, cap: int, scorer: str) -> list[str]:
        pages, _, counts = self.truth.page_class_counts
        dense = len(np.unique(pages[counts > cap]))
        busy = len(np.unique(self.hits.detections.pages[self.hits.ranks == cap]))
        full = self.slice_score(np.ones(len(self.truth), bool), cap, scorer)
        if not (dense or busy) or full.score is None or full.uncapped is None:
            return list(self.predictions.warnings)
        causes = [
            f"more {what} than that on {counted(count, 'page')}"
            for what, count in (("true boxes", dense), ("predictions", busy))
            if count
        ]
        return [
            *self.predictions.warnings,
            f"COCO's cap counts at most {cap:,} detections of a class on a page. There are "
            f"{' and '.join(causes)}. The full score is {full.score * 100:.1f} with the cap, and "
            f"{full.uncapped * 100:.1f} uncapped.",
        ]

    @cached_property
    def confident_counts(self) -> Ints:
        found = self.hits.detections
        return np.bincount(found.pages[found.scores >= CONFIDENT], minlength=len(self.truth))

    @cached_property
    def page_scores(self) -> Floats:
        return self._ranking.group_scores(np.arange(len(self.truth)), None)

    def _precision(self, pages: Flags, cap: int | None, scorer: str) -> Floats:
        cap = None if cap is None or cap >= self._most_detections else cap

        def work() -> Floats:
            if scorer == "fast" or not pages.any():
                return self._ranking.precision(pages.astype(np.float64), cap)
            return reference_precision(self.truth, self.predictions.detections, pages, cap)

        return self._precisions.get((hashlib.sha1(pages.tobytes()).digest(), cap, scorer), work)


class Detection(Task):
    key, title, metric = "map", "Detection", "mAP"
    item, items, output = "box", "boxes", "a detector's boxes"
    explanation = (
        "mAP is the usual score for detection, from 0 to 100: how well the predicted boxes cover "
        "the true ones, averaged over classes."
    )
    file_formats = "COCO results, ultralytics' predictions.json or YOLO .txt files"
    export_format = "COCO results", "json"
    table_note = "AP50 is the score for a loose fit."
    has_confidence = classes_count_equally = True

    def applies_to(self, dataset: Dataset) -> bool:
        return dataset.has_boxes

    def select_files(self, files: Sequence[Path]) -> list[Path]:
        texts = [f for f in files if f.suffix.lower() == ".txt" and f.stem.lower() not in _NOTES]
        if any(file.name.lower() != CLASS_LIST for file in texts):
            return texts
        results = [file for file in files if file.name.lower().endswith(_JSON)]
        if len(results) > 1:
            names = listed((file.name for file in results), len(results))
            raise InputError(f"holds several JSON files ({names}). Name the one to score.")
        return results

    def read(self, files: Sequence[Path], name: str, progress: Progress) -> RawPredictions:
        if files[0].suffix.lower() == ".txt":
            return read_folder(list(files), name, progress)
        progress("Reading predictions", 0.0)
        return read_results(files[0], name)

    def write(self, raw: RawPredictions, dataset: Dataset, split: str) -> PredictionFile:
        assert isinstance(raw, RawDetections)
        pieces, warnings = write_results(raw, BoxTruth.of(dataset, split))
        return PredictionFile(pieces, counted(len(raw.scores), "box"), warnings)

    def truth(self, dataset: Dataset, split: str, pages: Ints | None = None) -> Truth:
        return BoxTruth.of(dataset, split, pages)

    def match(self, raw: RawPredictions, truth: Truth, choices: MappingChoices) -> ScoredModel:
        assert isinstance(raw, RawDetections) and isinstance(truth, BoxTruth)
        return ScoredBoxes(truth, map_detections(raw, truth, choices))


DETECTION = Detection()


def _mean_or_none(values: Floats) -> float | None:
    """Return the mean of the values that are not NaN: COCO skips a class that has no true box."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
