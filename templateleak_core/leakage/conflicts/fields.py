"""Find the key fields that differ between copies of a document, or from all of a page's siblings.

A page that prints another value than its siblings is right to differ, so the pages' words decide.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.conflicts.conflict import (
    FIELD_DIFFERS,
    MISSING_FIELD,
    Box,
    Conflict,
    certainty,
)
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.templates.describing import spread
from templateleak_core.leakage.templates.vocabulary import squashed
from templateleak_core.similarity.signals.copies import same_file

_SAMPLED_PAGES, _PRINTED_SHARE = 200, 0.3
"""A column is a key field, and not a note about the file, if so many of its values are printed."""
_SAME_FIGURES, _FEWEST_FIGURES, _MOST_COPIES = 0.85, 4, 12
_USUAL_SHARE, _FEWEST_SIBLINGS, _MOST_NAMED, _SHOWN = 0.75, 3, 24, 3
_COPY_VOTES = 8
"""That a copy disagrees is as telling as so many more siblings would be."""
_BY_SIBLINGS, _BY_PUNCTUATION = 0.9, 0.6
"""The certainty is multiplied by these if siblings are not copies, and if only marks differ."""


def field_conflicts(
    audit: Audit, labels: Ints, copies: Ints, progress: Progress
) -> Iterator[Conflict]:
    """The arguments are those of `box_conflicts`."""
    dataset, text = audit.dataset, _PageText(audit.dataset, audit.templates.words(progress))
    fields = {
        str(name): column.fillna("").map(lambda value: " ".join(value.split())).tolist()
        for name, column in dataset.fields.items()
    }
    fields = {name: values for name, values in fields.items() if text.holds_values(values)}
    if not fields:
        return
    reported = set()
    for members in _groups(np.where(dataset.labelled_pages, copies, -1)):
        for conflict in _among_copies(members, fields, text):
            reported.add((conflict.page, conflict.label))
            yield conflict
    for members in _groups(labels):
        progress("Comparing key fields", members[0] / len(dataset))
        for name, values in fields.items():
            found = _among_siblings(members, name, values, text)
            yield from (conflict for conflict in found if (conflict.page, name) not in reported)


def _groups(labels: Ints) -> Iterator[list[int]]:
    for label, pages in pd.Series(labels).groupby(labels).indices.items():
        if label != -1 and len(pages) > 1:
            yield np.asarray(pages).tolist()


class _PageText:
    """What is printed on the pages."""

    def __init__(self, dataset: Dataset, table: WordTable) -> None:
        self._dataset, self._table, self.files = dataset, table, same_file(dataset)
        self._words = lru_cache(256)(self._read)

    def place(self, page: int, value: str) -> Box | None:
        """Return a box around the words that spell the value, or None if the page has none."""
        words, wanted = self._words(page), squashed(value)
        ends, letters = np.cumsum([0, *map(len, words)]), "".join(words)
        for match in re.finditer(f"(?={re.escape(wanted)})", letters) if wanted else ():
            start, end = match.start(), match.start() + len(wanted)
            # "9.00" is not printed in "19.00", though a date is in "DATE:25/12/2018".
            edges = (
                (start, letters[start - 1] + wanted[0]),
                (end, wanted[-1] + letters[end : end + 1]),
            )
            if all(at in ends or not across.isdigit() for at, across in edges):
                rows = slice(np.searchsorted(ends, start, "right") - 1, np.searchsorted(ends, end))
                corners = self._table.corners[self._table.rows(page)][rows]
                low, high = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
                return (*low.tolist(), *(high - low).tolist())
        return None

    def has(self, page: int, value: str) -> bool:
        return self.place(page, value) is not None

    def holds_values(self, values: list[str]) -> bool:
        pages = np.flatnonzero(
            np.array(list(map(bool, values))) & (np.diff(self._table.offsets) > 0)
        )
        found = [self.has(page, values[page]) for page in spread(pages, _SAMPLED_PAGES)]
        return sum(found) >= _PRINTED_SHARE * len(found)

    def are_copies(self, first: int, second: int) -> bool:
        if self.is_one_file(first, second):
            return True
        a, b = ({w for w in self._words(p) if any(map(str.isdigit, w))} for p in (first, second))
        return len(a & b) >= max(_SAME_FIGURES * len(a | b), _FEWEST_FIGURES)

    def is_one_file(self, first: int, second: int) -> bool:
        return bool(self.files[first] >= 0 and self.files[first] == self.files[second])

    def is_whole_document(self, page: int) -> bool:
        documents = self._dataset.page_documents
        return int((documents[max(page - 1, 0) : page + 2] == documents[page]).sum()) == 1

    def _read(self, page: int) -> list[str]:
        return list(map(squashed, self._table.texts[self._table.rows(page)].to_pylist()))


def _among_copies(
    members: list[int], fields: dict[str, list[str]], text: _PageText
) -> Iterator[Conflict]:
    def are_two_documents(a: int, b: int) -> bool:
        """Each prints a value that the other does not, such as its own date."""
        return not text.is_one_file(a, b) and any(
            all(text.has(p, v[p]) and not text.has(q, v[p]) for p, q in ((a, b), (b, a)))
            for v in fields.values()
        )

    for place, page in enumerate(members):
        nearby = members[max(place - _MOST_COPIES // 2, 0) :][: _MOST_COPIES + 1]
        others = [p for p in nearby if p != page and text.are_copies(page, p)]
        others = [p for p in others if not are_two_documents(page, p)]
        for name, values in fields.items():
            votes = Counter(values[p].casefold() for p in (page, *others))
            merits = {
                p: (bool(values[p]), text.has(page, values[p]), votes[values[p].casefold()], -p)
                for p in (page, *others)
            }
            best = max(merits, key=merits.__getitem__)
            value = values[best]
            # Small print is the same in documents whose fields, on other pages, are not.
            shown = text.has(page, value) or text.is_whole_document(page)
            if value.casefold() != values[page].casefold() and shown:
                against = [p for p in others if values[p].casefold() == value.casefold()]
                confidence = certainty(
                    len(against) + _COPY_VOTES, votes[values[page].casefold()] - 1
                )
                yield _conflict(page, name, values[page], value, against, confidence, text)


def _among_siblings(
    members: list[int], name: str, values: list[str], text: _PageText
) -> Iterator[Conflict]:
    """Doubt a value only if it is not the siblings' usual one, and the page does print theirs."""
    usual, count = Counter(values[page].casefold() for page in members).most_common(1)[0]
    filled = [page for page in members if values[page]]
    is_wording = sum(map(str.isalpha, usual)) > len(usual) / 3  # An amount can recur by chance.
    if is_wording and count >= max(_FEWEST_SIBLINGS, _USUAL_SHARE * (len(members) - 1)):
        agreeing = [page for page in members if values[page].casefold() == usual][:_MOST_NAMED]
        for page in members:
            if values[page].casefold() != usual and text.has(page, usual):
                confidence = certainty(count, len(members) - count - 1) * _BY_SIBLINGS
                yield _conflict(
                    page, name, values[page], values[agreeing[0]], agreeing, confidence, text
                )
    elif len(filled) == len(members) - 1 >= _FEWEST_SIBLINGS:
        (page,) = set(members) - set(filled)
        confidence, shown = certainty(len(filled)) * _BY_SIBLINGS**2, filled[:_MOST_NAMED]
        places = tuple(text.place(p, values[p]) for p in shown[:_SHOWN])
        yield Conflict(page, MISSING_FIELD, name, tuple(shown), confidence, sibling_boxes=places)


def _conflict(
    page: int,
    name: str,
    found: str,
    expected: str,
    siblings: list[int],
    confidence: float,
    text: _PageText,
) -> Conflict:
    box, kind = text.place(page, expected), FIELD_DIFFERS if found else MISSING_FIELD
    places = tuple(text.place(sibling, expected) for sibling in siblings[:_SHOWN])
    confidence *= _BY_PUNCTUATION if squashed(found) == squashed(expected) else 1
    return Conflict(page, kind, name, tuple(siblings), confidence, found, expected, box, places)
