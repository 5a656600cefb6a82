"""The extraction task: spans, field values or titles, scored by micro-averaged F1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.folders import peek
from templateleak_core.scoring.extraction.files import (
    JSON_LINES,
    extraction_files,
    json_lines,
    read_extractions,
)
from templateleak_core.scoring.extraction.mapping import MappedExtractions, map_extractions
from templateleak_core.scoring.extraction.schema import (
    TITLES,
    Entity,
    EntityTruth,
    find_schema,
    is_for_extraction,
    is_for_titles,
)
from templateleak_core.scoring.extraction.title_lists import read_lists, title_lists
from templateleak_core.scoring.extraction.words import Words, align
from templateleak_core.scoring.predictions.raw import (
    MappingChoices,
    RawExtractions,
    RawPredictions,
    RawTitles,
)
from templateleak_core.scoring.task import (
    EmptyPages,
    PageResult,
    PredictionFile,
    ScoredModel,
    SliceScore,
    Task,
    Truth,
)

RIGHT, PREDICTED, TRUE = range(3)
_SAMPLED = 50
_LINES_EXAMPLE = """{"page": "form-1.png", "tags": ["B-QUESTION", "B-ANSWER", "I-ANSWER", "O"]}
{"page": "receipt-1.jpg", "fields": {"date": "25/12/2018", "total": "9.00"}}"""
_TITLES_EXAMPLE = """NAME.pdf.fintoc4.json: [{"text": "Risk factors", "page": 3}]"""


@dataclass(frozen=True)
class EntityScore(SliceScore):
    class_heading = "Precision / recall / F1"

    entities: int
    precision: float | None
    recall: float | None
    per_class_precision: dict[str, float | None]
    per_class_recall: dict[str, float | None]

    @property
    def items(self) -> int:
        return self.entities

    def row(self) -> dict[str, float | None]:
        figures = {"entities": self.entities, "f1": self.score}
        figures |= {"precision": self.precision, "recall": self.recall}
        for name, scores in (
            ("f1", self.per_class),
            ("precision", self.per_class_precision),
            ("recall", self.per_class_recall),
        ):
            figures |= {f"{name}_{label}": score for label, score in scores.items()}
        return figures

    def columns(self) -> dict[str, float | None]:
        by_type = self.per_class if len(self.per_class) > 1 else {}
        overall = {"F1": self.score, "Precision": self.precision, "Recall": self.recall}
        return overall | {f"{name} F1": score for name, score in by_type.items()}

    def class_figures(self) -> list[dict[str, float | None]]:
        return [self.per_class_precision, self.per_class_recall, self.per_class]


class ScoredEntities(ScoredModel):
    truth: EntityTruth
    predictions: MappedExtractions

    def __init__(self, truth: EntityTruth, predictions: MappedExtractions) -> None:
        self.truth, self.predictions = truth, predictions
        self.counts = _count_matches(truth, predictions.entities)
        if truth.schema.kind != TITLES:
            self.legend = "true entity", "found exactly", "false answer"

    def class_statistics(self, weights: Floats, cap: int | None) -> Floats:
        return np.asarray(np.einsum("p,pck->ck", weights, self.counts))

    def score_from(self, statistics: Floats) -> float | None:
        return _f1(statistics.sum(axis=0))

    def classes_present(self, statistics: Floats) -> Flags:
        return statistics[:, TRUE] > 0

    def slice_score(self, pages: Flags, cap: int, scorer: str = "fast") -> EntityScore:
        by_class = self.counts[pages].sum(axis=0)
        whole = by_class.sum(axis=0)
        rows = dict(zip(self.truth.class_names, by_class, strict=False))
        return EntityScore(
            pages=int(pages.sum()),
            score=_f1(whole),
            per_class={label: _f1(row) for label, row in rows.items()},
            entities=int(whole[TRUE]),
            precision=_ratio(whole, PREDICTED),
            recall=_ratio(whole, TRUE),
            per_class_precision={label: _ratio(row, PREDICTED) for label, row in rows.items()},
            per_class_recall={label: _ratio(row, TRUE) for label, row in rows.items()},
        )

    def group_scores(self, groups: Ints, cap: int) -> Floats:
        right, predicted, true = (np.bincount(groups + 1, n)[1:] for n in self.counts.sum(axis=1).T)
        return np.where(true > 0, 2 * right / (predicted + true).clip(1), np.nan)

    def score_empty_pages(self, pages: Flags) -> EmptyPages:
        found = self.counts[pages, :, PREDICTED].sum(axis=1)
        false = int(found.sum())
        return EmptyPages(int(pages.sum()), false, false, int((found > 0).sum()))

    def worst_first(self, pages: Flags) -> Ints:
        chosen = np.flatnonzero(pages)
        right, predicted, true = self.counts[chosen].sum(axis=1).T
        mistakes = predicted + true - 2 * right
        return chosen[np.lexsort((-mistakes, -mistakes / np.maximum(predicted + true, 1)))]

    def on_page(self, page: int, confidence: float) -> PageResult:
        true, predicted = self.truth.entities[page], self.predictions.entities[page]
        false = [entity for entity in predicted if entity not in true]
        missed = [entity for entity in true if entity not in predicted]
        words = self.truth.schema.words(int(self.truth.pages[page]))
        return PageResult(
            score=_f1(self.counts[page].sum(axis=0)),
            found=len(true) - len(missed),
            false=len(false),
            true_boxes=_entity_boxes(true, words),
            right_boxes=_entity_boxes([entity for entity in predicted if entity in true], words),
            false_boxes=_entity_boxes(false, words),
            missed_values=[(entity.label, entity.text) for entity in missed],
            false_values=[(entity.label, entity.text) for entity in false],
        )


class Extraction(Task):
    key, title, metric = "f1", "Extraction", "F1"
    item, items, output = "entity", "entities", "an extractor's answers"
    explanation = (
        "F1 is the usual score for extraction, from 0 to 100. It balances how many of the model's "
        "answers are right (precision) against how many true ones it finds (recall)."
    )
    file_formats = "JSON Lines of tags or fields, or files in the data set's own format"
    export_format = "JSON Lines", "jsonl"

    def applies_to(self, dataset: Dataset) -> bool:
        return find_schema(dataset) is not None

    def is_main_task(self, dataset: Dataset) -> bool:
        return is_for_extraction(dataset)

    def select_files(self, files: Sequence[Path]) -> list[Path]:
        return [] if len(files) > _SAMPLED and _holds_detections(files) else extraction_files(files)

    def whole_model_files(self, files: Sequence[Path]) -> list[Path]:
        if len(files) > 1:  # Several files of any other kind are one model's, a file for each page.
            return [file for file in files if file.name.lower().endswith(JSON_LINES)]
        return super().whole_model_files(files)

    def example(self, dataset: Dataset) -> str:
        return _TITLES_EXAMPLE if is_for_titles(dataset) else _LINES_EXAMPLE

    def read(self, files: Sequence[Path], name: str, progress: Progress) -> RawPredictions:
        if title_lists(files):
            return read_lists(files, name)
        return read_extractions(files, name, progress)

    def write(self, raw: RawPredictions, dataset: Dataset, split: str) -> PredictionFile:
        return PredictionFile(json_lines(raw, dataset, split), "the answers")

    def truth(self, dataset: Dataset, split: str, pages: Ints | None = None) -> Truth:
        return EntityTruth.of(dataset, split, pages)

    def match(self, raw: RawPredictions, truth: Truth, choices: MappingChoices) -> ScoredModel:
        assert isinstance(raw, RawExtractions | RawTitles) and isinstance(truth, EntityTruth)
        return ScoredEntities(truth, map_extractions(raw, truth, choices))


EXTRACTION = Extraction()


def _count_matches(truth: EntityTruth, predicted: Sequence[Sequence[Entity]]) -> Floats:
    """Count entities as (pages, classes + 1, 3). The last class stands for every unknown label."""
    index = {label: place for place, label in enumerate(truth.class_names)}
    counts = np.zeros((len(truth), len(index) + 1, 3))
    for page, (true, found) in enumerate(zip(truth.entities, predicted, strict=True)):
        right = (Counter(true) & Counter(found)).elements()
        for column, entities in ((RIGHT, right), (PREDICTED, found), (TRUE, true)):
            for entity in entities:
                counts[page, index.get(entity.label, -1), column] += 1
    return counts


def _f1(counts: Floats) -> float | None:
    return float(2 * counts[RIGHT] / (counts[PREDICTED] + counts[TRUE])) if counts[TRUE] else None


def _ratio(counts: Floats, of: int) -> float | None:
    """Return precision or recall, by the column `of`. No prediction gives 0, as in seqeval."""
    return float(counts[RIGHT] / max(counts[of], 1)) if counts[TRUE] else None


def _holds_detections(files: Sequence[Path]) -> bool:
    """Recognise YOLO text files from a sample, to spare opening every file of a large folder."""
    sample = [
        peek(f).split()[:1] for f in files[:: len(files) // _SAMPLED + 1] if f.suffix == ".txt"
    ]
    filled = [words for words in sample if words]
    return bool(filled) and all(words[0].isdecimal() for words in filled)


def _entity_boxes(entities: Sequence[Entity], words: Words) -> Floats:
    """Return a box around each span's words, or around the first words that spell each value."""
    runs = [
        [word for word in e.key if word >= 0]
        if isinstance(e.key, tuple)
        else list(next(iter(align(e.text, words).runs), ()))
        for e in entities
    ]
    corners = [words.corners[run].reshape(-1, 2) for run in runs if run]
    return np.array([[*xy.min(axis=0), *np.ptp(xy, axis=0)] for xy in corners]).reshape(-1, 4)
