"""The true entities of the pages that are scored."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.extraction.schema import (
    FIELDS,
    TITLES,
    Entity,
    EntitySchema,
    schema_of,
)
from templateleak_core.scoring.extraction.words import box_words
from templateleak_core.scoring.task import FIELDS_PER_PAGE, Truth


@dataclass(frozen=True, eq=False)
class EntityTruth(Truth):
    schema: EntitySchema
    entities: list[list[Entity]]
    """The true entities on each page."""

    @staticmethod
    def of(dataset: Dataset, split: str, pages: Ints | None = None) -> "EntityTruth":
        pages, schema = dataset.split_pages(split) if pages is None else pages, schema_of(dataset)
        entities = list(map(schema.entities, pages.tolist()))
        offsets = offsets_of(np.array([len(on_page) for on_page in entities], np.int64))
        labels = schema.labels
        classes = np.array([labels.index(e.label) for e in chain(*entities)], np.int64)
        crowd = np.zeros(len(classes), bool)
        return EntityTruth(dataset, split, pages, offsets, labels, classes, crowd, schema, entities)

    def difficulty(self) -> dict[str, Floats]:
        counts = self.page_counts.astype(np.float64)
        if self.schema.kind == TITLES:
            letters = np.array([sum(len(e.text) for e in on_page) for on_page in self.entities])
            return {"Titles per page": counts, "Letters per title": letters / np.maximum(counts, 1)}
        return {FIELDS_PER_PAGE: counts, "Words per page": self._word_counts}

    @cached_property
    def _word_counts(self) -> Floats:
        if self.dataset.boxes.texts is None:  # Scoring alone is no reason to run OCR.
            return np.zeros(len(self.pages))
        fine = self.schema.kind == FIELDS
        counts = [len(box_words(self.dataset, page, fine=fine)) for page in self.pages.tolist()]
        return np.array(counts, np.float64)
