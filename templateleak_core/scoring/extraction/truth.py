"""The true entities of the pages that are scored."""

from dataclasses import dataclass
from functools import cached_property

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

    @staticmethod
    def of(dataset: Dataset, split: str, pages: Ints | None = None) -> "EntityTruth":
        pages, schema = dataset.split_pages(split) if pages is None else pages, schema_of(dataset)
        entities = list(map(schema.entities, pages.tolist()))
        offsets = offsets_of(np.array([len(own) for own in entities], np.int64))
        classes = np.array(
            [schema.labels.index(e.label) for own in entities for e in own], np.int64
        )
        none = np.zeros(len(classes), bool)
        return EntityTruth(
            dataset, split, pages, offsets, schema.labels, classes, none, schema, entities
        )

    def difficulty(self) -> dict[str, Floats]:
        counts = self.page_counts.astype(np.float64)
        if self.schema.kind == TITLES:
            letters = np.array([sum(len(e.text) for e in own) for own in self.entities])
            return {"Titles per page": counts, "Letters per title": letters / np.maximum(counts, 1)}
        return {FIELDS_PER_PAGE: counts, "Words per page": self._word_counts}

    @cached_property
    def _word_counts(self) -> Floats:
        if self.dataset.boxes.texts is None:  # Scoring alone is no reason to run OCR.
            return np.zeros(len(self.pages))
        return np.array(
            [
                len(box_words(self.dataset, page, fine=self.schema.kind == FIELDS))
                for page in self.pages.tolist()
            ],
            np.float64,
        )
