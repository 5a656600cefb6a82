"""Turn an extractor's raw predictions into entities on the pages that are scored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.files.text import as_number, as_text, class_key
from templateleak_core.datasets.formats.builder import Word
from templateleak_core.scoring.extraction.schema import (
    NO_ENTITY,
    SPANS,
    TITLES,
    Entity,
    EntityTruth,
    span,
    title,
    value,
)
from templateleak_core.scoring.extraction.title_lists import titles_by_page
from templateleak_core.scoring.extraction.words import Words, page_words, spans_of
from templateleak_core.scoring.predictions.mapping import (
    LEFT_OUT,
    ClassMatch,
    MappedPredictions,
    find_pages,
    page_warnings,
    unpredicted_warning,
)
from templateleak_core.scoring.predictions.raw import (
    JOB,
    MappingChoices,
    PageExtraction,
    RawExtractions,
    RawTitles,
)
from templateleak_core.titles.scores import pair_up

_NOT_ON_PAGE = -1
"""The index of a predicted word that the page does not have."""


@dataclass(frozen=True, eq=False)
class MappedExtractions(MappedPredictions):
    entities: list[list[Entity]] = field(repr=False)
    """The predicted entities on each page of the truth."""


def map_extractions(
    raw: RawExtractions | RawTitles, truth: EntityTruth, choices: MappingChoices
) -> MappedExtractions:
    if isinstance(raw, RawTitles):
        raw, choices = titles_by_page(raw, truth), replace(choices, pages="id")
    found = find_pages(raw, truth.dataset, truth.split, choices.pages)
    entities: list[list[Entity]] = [[] for _ in range(len(truth))]
    for page, extracted in zip(found.pages.tolist(), raw.pages, strict=True):
        if page >= 0:
            entities[page] += _entities(extracted, truth, page)
    predicted = sorted({entity.label for on_page in entities for entity in on_page})
    classes = [_match_label(label, truth, dict(choices.classes)) for label in predicted]
    unknown = [match.id for match in classes if match.method == "none"]
    # A span with an unknown label is a false positive, as in seqeval. An extra field is ignored.
    count_unknown = truth.schema.kind == SPANS
    names = {m.id: truth.class_names[m.index] for m in classes if m.index != LEFT_OUT}
    names |= {label: label for label in unknown if count_unknown}
    entities = [
        [replace(e, label=names[e.label]) for e in page if e.label in names] for page in entities
    ]

    if truth.schema.kind == TITLES:
        pages = zip(truth.pages.tolist(), entities, truth.entities, strict=True)
        entities = [
            _pair_titles(on_page, true) if truth.schema.has_truth(page) else []
            for page, on_page, true in pages
        ]

    warnings = [*raw.warnings, *page_warnings(raw, found, truth.split)]
    if unknown:
        warnings.append(
            f"The data set has no label {listed(unknown)}, so those predictions are "
            f"{'counted as false' if count_unknown else 'left out'}. Its labels are "
            f"{listed(truth.class_names)}."
        )
    absent = np.setdiff1d(np.flatnonzero(truth.page_counts), found.pages)
    if len(absent) and raw.kind != JOB:
        warnings.append(unpredicted_warning(truth.dataset, truth.pages[absent], "entities"))
    keys = (entity.key for on_page in entities for entity in on_page)
    if strays := sum(isinstance(key, tuple) and _NOT_ON_PAGE in key for key in keys):
        warnings.append(
            f"{counted(strays, 'entity')} counted as false, for having a word not on the page."
        )
    unmatched = len(raw.page_keys) - found.count
    return MappedExtractions(
        raw.kind, found.method, found.count, unmatched, tuple(classes), tuple(warnings), entities
    )


def _pair_titles(found: list[Entity], true: list[Entity]) -> list[Entity]:
    """Give each predicted title that is close to a true one that title's key, so they are equal."""
    keys = [[title(entity.text).key for entity in side] for side in (found, true)]
    partners = dict(pair_up(*([str(key) for key in side] for side in keys)))
    return [
        replace(entity, key=true[partners[place]].key if place in partners else keys[0][place])
        for place, entity in enumerate(found)
    ]


def _match_label(label: str, truth: EntityTruth, chosen: dict[str, str | None]) -> ClassMatch:
    indices = {class_key(name): index for index, name in enumerate(truth.class_names)}
    if label in chosen:
        if (name := chosen[label]) is not None and class_key(name) not in indices:
            known = listed(truth.class_names)
            raise InputError(f"The class map names {name}, but the data set has {known}.")
        index = LEFT_OUT if name is None else indices[class_key(name)]
        return ClassMatch(label, label, index, "choice")
    if label in truth.class_names:
        return ClassMatch(label, label, truth.class_names.index(label), "name")
    means_no_entity = truth.schema.kind == SPANS and label.casefold() in NO_ENTITY
    method = "name" if class_key(label) in indices or means_no_entity else "none"
    return ClassMatch(label, label, indices.get(class_key(label), LEFT_OUT), method)


def _entities(found: PageExtraction, truth: EntityTruth, page: int) -> list[Entity]:
    """Turn one page's answers, in whichever form, into entities of the kind that the truth has."""
    schema = truth.schema
    if found.fields is not None:
        if schema.kind == SPANS:
            raise InputError(
                f"{found.where}: gives field values, but this data set labels words. Give a tag "
                "for each word."
            )
        return list(_from_fields(found.fields, truth.entities[page]))
    if schema.kind == TITLES and (found.tags or found.entities):
        raise InputError(
            f"{found.where}: gives tags, but this data set lists titles. Give a FinTOC file for "
            "each PDF."
        )
    words = schema.words(row := int(truth.pages[page]))
    if found.entities:
        entities = list(_from_words(found.entities, words, truth.dataset.page_sizes[row]))
    else:
        entities = list(_from_tags(found, truth, page, words))
    if schema.kind == SPANS:
        return entities
    return list(dict.fromkeys(value(entity.label, entity.text) for entity in entities))


def _from_fields(fields: dict[str, list[str | float]], true: Sequence[Entity]) -> Iterator[Entity]:
    """Yield the field values. A JSON number has no spelling, so it takes an equal true value's."""
    for label, values in fields.items():
        for given in values:
            if not isinstance(given, str):
                equal = (entity.text for entity in true if as_number(entity.text) == given)
                given = next(equal, as_text(given) or "")
            yield value(label, given)


def _from_tags(
    found: PageExtraction, truth: EntityTruth, page: int, words: Words
) -> Iterator[Entity]:
    if (tags := found.tags) is None:
        return
    if truth.schema.kind != SPANS and found.words is not None:
        for label, start, end in spans_of(tags):
            yield value(label, " ".join(found.words[start:end]))
        return
    if truth.schema.kind != SPANS:  # Tags are for whole words, not for `fine` pieces of them.
        words = page_words(truth.dataset, int(truth.pages[page]))
    if len(tags) not in (len(words), words.count_with_blanks):
        hint = " Leave out the words of any box that loading rejected."
        rejected = hint if truth.dataset.findings.rejected_boxes else ""
        raise InputError(
            f"{found.where}: has {counted(len(tags), 'tag')}, but "
            f"{truth.dataset.page_name(int(truth.pages[page]))} has {counted(len(words), 'word')}. "
            f"Give one tag for each word, not for each token, and cut no page short.{rejected}"
        )
    positions = words.positions if len(tags) == words.count_with_blanks else np.arange(len(words))
    for label, start, end in spans_of(tags):
        if indices := range(*np.searchsorted(positions, (start, end)).tolist()):
            yield span(label, indices, words)


def _from_words(
    entities: list[tuple[str, list[Word]]], words: Words, size: Floats
) -> Iterator[Entity]:
    """Match each word to the nearest unused one with its text, so entities' order is free."""
    free: dict[str, list[int]] = defaultdict(list)
    for index, text in enumerate(words.texts):
        free[text].append(index)
    corners = words.corners * np.tile(size, 2)

    def take(text: str, place: Sequence[float]) -> int:
        if not (options := free[text]):
            return _NOT_ON_PAGE
        distances = np.nan_to_num(np.abs(corners[options] - place)).sum(axis=1)
        return options.pop(int(distances.argmin()))

    for label, given in entities:
        if written := [word for word in given if word[0]]:
            key = tuple(sorted(take(*word) for word in written))
            yield Entity(label, key, " ".join(text for text, _ in written))
