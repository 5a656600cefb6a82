"""An extractor's entities, scored by micro-averaged precision, recall and F1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from templateleak_core.arrays import Flags, Floats, Ints
from templateleak_core.extraction.task import Entity
from templateleak_core.predictions.entity_mapping import Extractions
from templateleak_core.predictions.truth import EntityTruth
from templateleak_core.scoring.model import EmptyPages, ScoredModel, SliceScore

RIGHT, PREDICTED, TRUE = range(3)


@dataclass(frozen=True)
class EntityScore(SliceScore):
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


class ScoredEntities(ScoredModel):
    truth: EntityTruth
    predictions: Extractions

    def __init__(self, truth: EntityTruth, predictions: Extractions) -> None:
        self.truth, self.predictions = truth, predictions
        self.counts = count_matches(truth, predictions.entities)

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
