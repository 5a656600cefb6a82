"""A page as a token classifier sees it: words with tags, and back from its scores to answers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core.scoring.extraction.schema import SPANS, EntitySchema
from templateleak_core.scoring.extraction.tags import Span, likeliest_tags, spans_of, tags_of
from templateleak_core.scoring.extraction.words import Words, align
from templateleak_core.scoring.predictions.raw import Extracted

_OVERLAP = 0.25
"""Of a window, with the next."""


class Aligned(msgspec.Struct, frozen=True):
    """How many field values were found among their page's words."""

    exact: int = 0
    close: int = 0
    """Found with other spelling, so a tagger learns where they are but cannot get them right."""
    missing: int = 0

    @property
    def total(self) -> int:
        return self.exact + self.close + self.missing


@dataclass(frozen=True, eq=False)
class Example:
    words: Words
    tags: list[str]
    outcomes: list[str]
    """For each field value, a field of `Aligned`."""


def example(schema: EntitySchema, page: int) -> Example:
    words, entities = schema.words(page), schema.entities(page)
    if schema.kind == SPANS:
        own = [(entity.label, entity.key) for entity in entities if isinstance(entity.key, tuple)]
        spans = (Span(label, key[0], key[-1] + 1) for label, key in own)
        return Example(words, tags_of(spans, len(words)), [])
    found = [(entity.label, align(entity.text, words)) for entity in entities]
    spans_found = [Span(label, run.start, run.stop) for label, own in found for run in own.places]
    taken, apart = np.zeros(len(words), bool), []
    for span in sorted(spans_found, key=lambda span: span.start - span.end):
        if not taken[span.start : span.end].any():
            taken[span.start : span.end] = True
            apart.append(span)
    exact = {(label, run.start) for label, own in found if own.exact for run in own.places}
    kinds = {s.label: "exact" if (s.label, s.start) in exact else "close" for s in apart}
    outcomes = [kinds.get(label, "missing") for label, _ in found]
    return Example(words, tags_of(apart, len(words)), outcomes)


def count_aligned(examples: Iterable[Example]) -> Aligned:
    return Aligned(**Counter(outcome for own in examples for outcome in own.outcomes))


def windows(tokens: int, size: int) -> list[range]:
    """The fewest overlapping windows that cover them all, of equal length."""
    if tokens <= size:
        return [range(tokens)] * bool(tokens)
    overlap = int(size * _OVERLAP)
    count = -(-(tokens - overlap) // (size - overlap))
    length = -(-(tokens + (count - 1) * overlap) // count)
    starts = np.linspace(0, tokens - length, count).round().astype(int).tolist()
    return [range(start, start + length) for start in starts]


def answer(
    schema: EntitySchema, words: Words, log_chances: Floats, names: Sequence[str]
) -> Extracted:
    """From (words, tags). A field takes the span that the model is surest of."""
    path = likeliest_tags(log_chances, names)
    tags = [names[tag] for tag in path]
    if schema.kind == SPANS:
        return Extracted(tags=tags)
    sure = log_chances[np.arange(len(path)), path]
    ranked = sorted(spans_of(tags), key=lambda span: sure[span.start : span.end].mean())
    return Extracted(fields={label: [words.text(range(a, b))] for label, a, b in ranked})
