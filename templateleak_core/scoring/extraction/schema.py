"""What is to be extracted from a data set (spans, values or titles), and the true entities."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints, offsets_of
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.reading import all_words, annotated_text
from templateleak_core.scoring.extraction.words import Words, box_words, normalised, page_words
from templateleak_core.scoring.task import FIELDS_PER_PAGE, Truth
from templateleak_core.titles.numbering import normalise_title
from templateleak_core.titles.truth import listed_titles

SPANS, FIELDS, TITLES = "spans", "fields", "titles"
TITLE = "title"
"""The only label in a data set of titles."""
NO_ENTITY = ("o", "other")
"""Class names that mark words outside every entity."""
_PLAIN_TEXT = ({"text"}, {"word"})
"""The classes of a data set whose boxes only give the page's text, and label nothing."""


@dataclass(frozen=True)
class Entity:
    """A true or a predicted entity. Two on one page match if they are equal."""

    label: str
    key: Hashable
    """The indices of a span's words, or the normalised text of a field or a title."""
    text: str = field(compare=False)


@dataclass(frozen=True, eq=False)
class EntitySchema:
    """What to extract from a data set: `kind` is SPANS, FIELDS or TITLES. Pages are its rows."""

    dataset: Dataset
    kind: str
    labels: tuple[str, ...]

    def words(self, page: int) -> Words:
        if self.kind == FIELDS:
            return page_words(self.dataset, page, fine=True)
        return box_words(self.dataset, page)

    def read_ahead(self, pages: Sequence[int]) -> None:
        """Run OCR on all cores for those pages that need it, rather than a page at a time later."""
        if self.kind == FIELDS:
            all_words(
                self.dataset, [page for page in pages if not annotated_text(self.dataset, page)]
            )

    def entities(self, page: int) -> list[Entity]:
        dataset = self.dataset
        if self.kind == TITLES:
            return [title(text) for text in self._titles.get(page, ())]
        if self.kind == FIELDS:
            values = ((label, dataset.fields[label].iloc[page]) for label in self.labels)
            return [value(label, text) for label, text in values if isinstance(text, str)]
        words, classes = self.words(page), dataset.boxes.classes[dataset.boxes.rows(page)]
        return [
            span(label, np.flatnonzero(words.boxes == box).tolist(), words)
            for box in np.unique(words.boxes)
            if (label := dataset.classes[classes[box]]) in self.labels
        ]

    def has_truth(self, page: int) -> bool:
        """Whether the page can be scored. A PDF with no list of titles may still have titles."""
        return self.kind != TITLES or self.dataset.page_files[page] in listed_titles(self.dataset)

    @cached_property
    def _titles(self) -> dict[int, list[str]]:
        found, starts = dict[int, list[str]](), self.dataset.file_starts.tolist()
        for file, titles in listed_titles(self.dataset).items():
            for entry in titles:
                found.setdefault(starts[file] + entry.page - 1, []).append(entry.text)
        return found


def span(label: str, indices: Sequence[int], words: Words) -> Entity:
    return Entity(label, tuple(indices), words.text(indices))


def value(label: str, text: str) -> Entity:
    return Entity(label, normalised(text), text)


def title(text: str) -> Entity:
    return Entity(TITLE, normalise_title(text), text)


def find_schema(dataset: Dataset) -> EntitySchema | None:
    """Return what to extract, if anything: titles, else spans of labelled words, else fields."""
    if dataset.title_files is not None:
        return EntitySchema(dataset, TITLES, (TITLE,))
    labels = tuple(name for name in dataset.classes if name.casefold() not in NO_ENTITY)
    has_text = dataset.boxes.texts is not None
    if has_text and labels and {name.casefold() for name in labels} not in _PLAIN_TEXT:
        return EntitySchema(dataset, SPANS, labels)
    if len(dataset.fields.columns) and (has_text or not dataset.has_boxes):
        return EntitySchema(dataset, FIELDS, tuple(dataset.fields.columns))
    return None


def schema_of(dataset: Dataset) -> EntitySchema:
    """Return what `find_schema` does, or raise an error if there is nothing to extract."""
    if schema := find_schema(dataset):
        return schema
    raise InputError(
        f"{dataset.root}: has nothing to extract. Extraction needs labelled words, as in FUNSD, "
        "key fields, as in SROIE, or lists of titles, as in FinTOC."
    )


def is_for_extraction(dataset: Dataset) -> bool:
    """Tell an extraction data set from a detection one whose boxes happen to carry their text."""
    schema = find_schema(dataset)
    has_words = dataset.boxes.words is not None or dataset.is_for_extraction
    return schema is not None and (schema.kind != SPANS or has_words)


def is_for_titles(dataset: Dataset) -> bool:
    return (schema := find_schema(dataset)) is not None and schema.kind == TITLES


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
