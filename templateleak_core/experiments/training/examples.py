"""Turn a page into tagged words for a token classifier, and its output back into answers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core.scoring.extraction.schema import SPANS, EntitySchema
from templateleak_core.scoring.extraction.words import (
    Span,
    Words,
    align,
    likeliest_tags,
    spans_of,
    tags_of,
)
from templateleak_core.scoring.predictions.raw import PageExtraction

_OVERLAP = 0.25
"""The share of a window that the next one covers too."""


class AlignmentCounts(msgspec.Struct, frozen=True):
    """How many field values were found among their page's words."""

    exact: int = 0
    close: int = 0
    """Found with another spelling, so a tagger learns where they are but cannot get them right."""
    missing: int = 0

    @property
    def total(self) -> int:
        return self.exact + self.close + self.missing


@dataclass(frozen=True, eq=False)
class Example:
    words: Words
    tags: list[str]
    outcomes: list[str]
    """For each field value, how it was found: the name of a field of `AlignmentCounts`."""


def example(schema: EntitySchema, page: int) -> Example:
    """Tag a page's words with its true entities. Of overlapping field values, the longest wins."""
    words, entities = schema.words(page), schema.entities(page)
    if schema.kind == SPANS:
        spans = [
            Span(e.label, e.key[0], e.key[-1] + 1) for e in entities if isinstance(e.key, tuple)
        ]
        return Example(words, tags_of(spans, len(words)), [])
    found = [(entity.label, align(entity.text, words)) for entity in entities]
    spans = [Span(label, run.start, run.stop) for label, match in found for run in match.runs]
    taken, kept = np.zeros(len(words), bool), []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        if not taken[span.start : span.end].any():
            taken[span.start : span.end] = True
            kept.append(span)
    exact = {(label, run.start) for label, match in found if match.exact for run in match.runs}
    kinds = {s.label: "exact" if (s.label, s.start) in exact else "close" for s in kept}
    outcomes = [kinds.get(label, "missing") for label, _ in found]
    return Example(words, tags_of(kept, len(words)), outcomes)


def count_alignments(examples: Iterable[Example]) -> AlignmentCounts:
    return AlignmentCounts(**Counter(outcome for page in examples for outcome in page.outcomes))


def windows(tokens: int, size: int) -> list[range]:
    """Cover the tokens with the fewest overlapping windows of one length, at most `size`."""
    if tokens <= size:
        return [range(tokens)] * bool(tokens)
    overlap = int(size * _OVERLAP)
    count = -(-(tokens - overlap) // (size - overlap))
    length = -(-(tokens + (count - 1) * overlap) // count)
    starts = np.linspace(0, tokens - length, count).round().astype(int).tolist()
    return [range(start, start + length) for start in starts]


def decode_answers(
    schema: EntitySchema, words: Words, log_probabilities: Floats, names: Sequence[str]
) -> PageExtraction:
    """Decode a (words, tags) array. A field takes the span that the model is surest of."""
    path = likeliest_tags(log_probabilities, names)
    tags = [names[tag] for tag in path]
    if schema.kind == SPANS:
        return PageExtraction(tags=tags)
    confidence = log_probabilities[np.arange(len(path)), path]
    ranked = sorted(spans_of(tags), key=lambda span: confidence[span.start : span.end].mean())
    return PageExtraction(fields={label: [words.text(range(a, b))] for label, a, b in ranked})
