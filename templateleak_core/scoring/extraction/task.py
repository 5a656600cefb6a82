"""The extraction task: spans, field values or titles, scored by micro-averaged F1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.folders import peek
from templateleak_core.scoring.extraction.files import (
    LINES,
    extraction_files,
    json_lines,
    read_extractions,
)
from templateleak_core.scoring.extraction.mapping import Extractions, map_extractions
from templateleak_core.scoring.extraction.schema import (
    TITLES,
    Entity,
    find_schema,
    is_for_extraction,
    is_for_titles,
)
from templateleak_core.scoring.extraction.title_lists import read_lists, title_lists
from templateleak_core.scoring.extraction.truth import EntityTruth
from templateleak_core.scoring.extraction.words import Words, align
from templateleak_core.scoring.predictions.raw import Choices, Raw, RawExtractions, RawTitles
from templateleak_core.scoring.task import (
    EmptyPages,
    PageResult,
    ScoredModel,
    SliceScore,
    Task,
    Truth,
    Written,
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
        own = {"entities": self.entities, "f1": self.score}
        own |= {"precision": self.precision, "recall": self.recall}
        for name, scores in (
            ("f1", self.per_class),
            ("precision", self.per_class_precision),
            ("recall", self.per_class_recall),
        ):
            own |= {f"{name}_{label}": score for label, score in scores.items()}
        return own

    def columns(self) -> dict[str, float | None]:
        by_type = self.per_class if len(self.per_class) > 1 else {}
        overall = {"F1": self.score, "Precision": self.precision, "Recall": self.recall}
        return overall | {f"{name} F1": score for name, score in by_type.items()}

    def class_figures(self) -> list[dict[str, float | None]]:
        return [self.per_class_precision, self.per_class_recall, self.per_class]


class ScoredEntities(ScoredModel):
    truth: EntityTruth
    predictions: Extractions

    def __init__(self, truth: EntityTruth, predictions: Extractions) -> None:
        self.truth, self.predictions = truth, predictions
        self.counts = count_matches(truth, predictions.entities)
        if truth.schema.kind != TITLES:
            self.legend = "true entity", "found exactly", "false answer"

    def tally(self, weights: Floats, cap: int | None) -> Floats:
        return np.asarray(np.einsum("p,pck->ck", weights, self.counts))

    def total(self, tally: Floats) -> float | None:
        return f1(tally.sum(axis=0))

    def present(self, tally: Floats) -> Flags:
        return tally[:, TRUE] > 0

    def slice_score(self, pages: Flags, cap: int, scorer: str = "fast") -> EntityScore:
        tally = self.counts[pages].sum(axis=0)
        whole, rows = tally.sum(axis=0), dict(zip(self.truth.class_names, tally, strict=False))
        return EntityScore(
            pages=int(pages.sum()),
            score=f1(whole),
            per_class={label: f1(row) for label, row in rows.items()},
            entities=int(whole[TRUE]),
            precision=_share(whole, PREDICTED),
            recall=_share(whole, TRUE),
            per_class_precision={label: _share(row, PREDICTED) for label, row in rows.items()},
            per_class_recall={label: _share(row, TRUE) for label, row in rows.items()},
        )

    def on_empty(self, pages: Flags) -> EmptyPages:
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
            score=f1(self.counts[page].sum(axis=0)),
            found=len(true) - len(missed),
            false=len(false),
            true_boxes=_entity_boxes(true, words),
            right_boxes=_entity_boxes([entity for entity in predicted if entity in true], words),
            false_boxes=_entity_boxes(false, words),
            mistakes={
                kind: [(entity.label, entity.text) for entity in entities]
                for kind, entities in (("Missed", missed), ("False", false))
            },
        )


class Extraction(Task):
    key, title, metric = "f1", "Extraction", "F1"
    item, items, output = "entity", "entities", "an extractor's answers"
    explanation = (
        "F1 is the usual score for extraction, from 0 to 100. It balances how many of the model's "
        "answers are right (precision) against how many true ones it finds (recall)."
    )
    file_formats = "JSON Lines of tags or fields, or files in the data set's own format"
    written_as = "JSON Lines", "jsonl"

    def applies_to(self, dataset: Dataset) -> bool:
        return find_schema(dataset) is not None

    def is_main_task(self, dataset: Dataset) -> bool:
        return is_for_extraction(dataset)

    def select(self, files: Sequence[Path]) -> list[Path]:
        return [] if len(files) > _SAMPLED and _holds_detections(files) else extraction_files(files)

    def one_model_each(self, files: Sequence[Path]) -> list[Path]:
        if len(files) > 1:  # Files of any other kind are then one for each page.
            return [file for file in files if file.name.lower().endswith(LINES)]
        return super().one_model_each(files)

    def example(self, dataset: Dataset) -> str:
        return _TITLES_EXAMPLE if is_for_titles(dataset) else _LINES_EXAMPLE

    def read(self, files: Sequence[Path], name: str, progress: Progress) -> Raw:
        if title_lists(files):
            return read_lists(files, name)
        return read_extractions(files, name, progress)

    def write(self, raw: Raw, dataset: Dataset, split: str) -> Written:
        return Written(json_lines(raw, dataset, split), "the answers")

    def truth(self, dataset: Dataset, split: str, pages: Ints | None = None) -> Truth:
        return EntityTruth.of(dataset, split, pages)

    def score(self, raw: Raw, truth: Truth, choices: Choices) -> ScoredModel:
        assert isinstance(raw, RawExtractions | RawTitles) and isinstance(truth, EntityTruth)
        return ScoredEntities(truth, map_extractions(raw, truth, choices))


EXTRACTION = Extraction()


def count_matches(truth: EntityTruth, predicted: Sequence[Sequence[Entity]]) -> Floats:
    """(pages, classes + 1, 3): right, predicted and true. The last class is any unknown label."""
    index = {label: place for place, label in enumerate(truth.class_names)}
    counts = np.zeros((len(truth), len(index) + 1, 3))
    for page, (true, found) in enumerate(zip(truth.entities, predicted, strict=True)):
        right = (Counter(true) & Counter(found)).elements()
        for column, entities in ((RIGHT, right), (PREDICTED, found), (TRUE, true)):
            for entity in entities:
                counts[page, index.get(entity.label, -1), column] += 1
    return counts


def f1(counts: Floats) -> float | None:
    """From right, predicted and true."""
    return float(2 * counts[RIGHT] / (counts[PREDICTED] + counts[TRUE])) if counts[TRUE] else None


def _share(counts: Floats, of: int) -> float | None:
    """Predicting nothing has a precision of 0, as in seqeval."""
    return float(counts[RIGHT] / max(counts[of], 1)) if counts[TRUE] else None


def _holds_detections(files: Sequence[Path]) -> bool:
    """Spares a look into every one of a large folder's YOLO files."""
    sample = [
        peek(f).split()[:1] for f in files[:: len(files) // _SAMPLED + 1] if f.suffix == ".txt"
    ]
    filled = [words for words in sample if words]
    return bool(filled) and all(words[0].isdecimal() for words in filled)


def _entity_boxes(entities: Sequence[Entity], words: Words) -> Floats:
    """A box around each: around a span's words, or the first words that spell a value."""
    runs = [
        [word for word in e.key if word >= 0]
        if isinstance(e.key, tuple)
        else list(next(iter(align(e.text, words).places), ()))
        for e in entities
    ]
    corners = [words.corners[run].reshape(-1, 2) for run in runs if run]
    return np.array([[*own.min(axis=0), *np.ptp(own, axis=0)] for own in corners]).reshape(-1, 4)
