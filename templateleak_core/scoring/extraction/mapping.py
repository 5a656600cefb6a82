"""Put an extractor's predictions into the terms of the pages that are scored, and record how."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.files.text import as_number, as_text, class_key
from templateleak_core.datasets.formats.builder import Word
from templateleak_core.scoring.extraction.schema import (
    NO_ENTITY,
    SPANS,
    TITLES,
    Entity,
    span,
    title,
    value,
)
from templateleak_core.scoring.extraction.tags import spans_of
from templateleak_core.scoring.extraction.title_lists import by_page
from templateleak_core.scoring.extraction.truth import EntityTruth
from templateleak_core.scoring.extraction.words import Words, page_words
from templateleak_core.scoring.predictions.classes import LEFT_OUT, ClassMatch
from templateleak_core.scoring.predictions.mapped import Mapped, find_pages, page_warnings
from templateleak_core.scoring.predictions.raw import (
    MODEL,
    Choices,
    Extracted,
    RawExtractions,
    RawTitles,
)
from templateleak_core.titles.scores import pair_up

_STRAY = -1
"""In place of a word that the page does not have."""


@dataclass(frozen=True, eq=False)
class Extractions(Mapped):
    entities: list[list[Entity]] = field(repr=False)
    """For each page of the truth."""


def map_extractions(
    raw: RawExtractions | RawTitles, truth: EntityTruth, choices: Choices
) -> Extractions:
    if isinstance(raw, RawTitles):
        raw, choices = by_page(raw, truth), replace(choices, pages="id")
    found = find_pages(raw, truth.dataset, truth.split, choices.pages)
    entities: list[list[Entity]] = [[] for _ in range(len(truth))]
    for page, extracted in zip(found.pages.tolist(), raw.pages, strict=True):
        if page >= 0:
            entities[page] += _entities(extracted, truth, page)
    predicted = sorted({entity.label for own in entities for entity in own})
    classes = [_match(label, truth, dict(choices.classes)) for label in predicted]
    unknown = [match.id for match in classes if match.method == "none"]
    # A span of an unknown type is a false one, as in seqeval. A further field is only a remark.
    counts = truth.schema.kind == SPANS
    names = {m.id: truth.class_names[m.index] for m in classes if m.index != LEFT_OUT}
    names |= {label: label for label in unknown if counts}
    entities = [
        [replace(e, label=names[e.label]) for e in own if e.label in names] for own in entities
    ]

    if truth.schema.kind == TITLES:
        pages = zip(truth.pages.tolist(), entities, truth.entities, strict=True)
        entities = [_paired(own, true) * truth.schema.has_truth(page) for page, own, true in pages]

    warnings = [*raw.warnings, *page_warnings(raw, found, truth.split)]
    if unknown:
        warnings.append(
            f"The data set has no {listed(unknown, len(unknown))}, so those are "
            f"{'counted as false' if counts else 'left out'}. It has "
            f"{listed(truth.class_names, len(truth.class_names))}."
        )
    absent = np.setdiff1d(np.flatnonzero(truth.page_counts), found.pages)
    if len(absent) and raw.kind != MODEL:
        examples = listed(map(truth.dataset.page_name, truth.pages[absent]), len(absent))
        warnings.append(
            f"No prediction for {counted(len(absent), 'annotated page')}, so all is missed there: "
            f"{examples}."
        )
    if strays := sum(isinstance(e.key, tuple) and _STRAY in e.key for own in entities for e in own):
        warnings.append(
            f"{counted(strays, 'entity')} counted as false, for a word that its page does not have."
        )
    unmatched = len(raw.page_keys) - found.count
    return Extractions(
        raw.kind, found.method, found.count, unmatched, tuple(classes), tuple(warnings), entities
    )


def _paired(found: list[Entity], true: list[Entity]) -> list[Entity]:
    """A title that is close enough to a true one takes its key, and so equals it."""
    keys = [[title(entity.text).key for entity in own] for own in (found, true)]
    partners = dict(pair_up(*([str(key) for key in own] for own in keys)))
    return [
        replace(entity, key=true[partners[place]].key if place in partners else keys[0][place])
        for place, entity in enumerate(found)
    ]


def _match(label: str, truth: EntityTruth, chosen: dict[str, str | None]) -> ClassMatch:
    own = {class_key(name): index for index, name in enumerate(truth.class_names)}
    if label in chosen:
        if (name := chosen[label]) is not None and class_key(name) not in own:
            known = listed(truth.class_names, len(truth.class_names))
            raise InputError(f"The class map names {name}, but the data set has {known}.")
        return ClassMatch(
            label, label, LEFT_OUT if name is None else own[class_key(name)], "choice"
        )
    if label in truth.class_names:
        return ClassMatch(label, label, truth.class_names.index(label), "name")
    known_as_none = truth.schema.kind == SPANS and label.casefold() in NO_ENTITY
    method = "name" if class_key(label) in own or known_as_none else "none"
    return ClassMatch(label, label, own.get(class_key(label), LEFT_OUT), method)


def _entities(found: Extracted, truth: EntityTruth, page: int) -> list[Entity]:
    schema = truth.schema
    if found.fields is not None:
        if schema.kind == SPANS:
            raise InputError(
                f"{found.where}: gives field values, but this data set labels words. Give a tag "
                "for each word."
            )
        return list(_values(found.fields, truth.entities[page]))
    if schema.kind == TITLES and (found.tags or found.entities):
        raise InputError(
            f"{found.where}: gives tags, but this data set lists titles. Give a FinTOC file for "
            "each PDF."
        )
    words = schema.words(row := int(truth.pages[page]))
    if found.entities:
        entities = list(_located(found.entities, words, truth.dataset.page_sizes[row]))
    else:
        entities = list(_tagged(found, truth, page, words))
    if schema.kind == SPANS:
        return entities
    return list(dict.fromkeys(value(entity.label, entity.text) for entity in entities))


def _values(fields: dict[str, list[str | float]], true: Sequence[Entity]) -> Iterator[Entity]:
    """A number has lost its spelling, so it takes the truth's if they are equal."""
    for label, values in fields.items():
        for given in values:
            if not isinstance(given, str):
                equal = (entity.text for entity in true if as_number(entity.text) == given)
                given = next(equal, as_text(given) or "")
            yield value(label, given)


def _tagged(found: Extracted, truth: EntityTruth, page: int, words: Words) -> Iterator[Entity]:
    if (tags := found.tags) is None:
        return
    if truth.schema.kind != SPANS and found.words is not None:
        for label, start, end in spans_of(tags):
            yield value(label, " ".join(found.words[start:end]))
        return
    if truth.schema.kind != SPANS:  # Tags are for words as the file spaces them.
        words = page_words(truth.dataset, int(truth.pages[page]))
    if len(tags) not in (len(words), words.stated):
        rejected = " Leave out those of any box that loading rejected." * bool(
            truth.dataset.findings.rejected_boxes
        )
        raise InputError(
            f"{found.where}: has {counted(len(tags), 'tag')}, but "
            f"{truth.dataset.page_name(int(truth.pages[page]))} has {counted(len(words), 'word')}. "
            f"Give one tag for each word, not for each token, and cut no page short.{rejected}"
        )
    places = words.places if len(tags) == words.stated else np.arange(len(words))
    for label, start, end in spans_of(tags):
        if own := range(*np.searchsorted(places, (start, end)).tolist()):
            yield span(label, own, words)


def _located(
    entities: list[tuple[str, list[Word]]], words: Words, size: Floats
) -> Iterator[Entity]:
    """Each word is the nearest free one with its text, so entities may come in any order."""
    free: dict[str, list[int]] = defaultdict(list)
    for index, text in enumerate(words.texts):
        free[text].append(index)
    corners = words.corners * np.tile(size, 2)

    def take(text: str, place: Sequence[float]) -> int:
        if not (options := free[text]):
            return _STRAY
        return options.pop(
            int(np.nan_to_num(np.abs(corners[options] - place)).sum(axis=1).argmin())
        )

    for label, own in entities:
        if own := [word for word in own if word[0]]:
            key = tuple(sorted(take(*word) for word in own))
            yield Entity(label, key, " ".join(text for text, _ in own))
