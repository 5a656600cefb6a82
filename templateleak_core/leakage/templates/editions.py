"""Find what changed between two editions of a form: its printed words, and its boxes."""

from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime.arrays import Ints, Reals
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.templates.describing import spread
from templateleak_core.leakage.templates.named import NamedTemplates
from templateleak_core.leakage.templates.vocabulary import squashed
from templateleak_core.similarity.signals.box_roles import contained, value_boxes

_SAMPLED_PAGES, _MOST_WORDS = 12, 3000
_MOVED_LETTERS = 8
"""A run of words so long that the other page prints elsewhere has only moved."""


class Wording(NamedTuple):
    """The fixed words that one page has and the other lacks."""

    page: int
    corners: Reals
    phrases: list[str]


@dataclass(frozen=True)
class Changes:
    removed: Wording
    added: Wording
    has_words: bool
    """Whether both editions have words to compare."""
    boxes: dict[str, int]
    """How many more boxes the second page has, for each class in which the two differ."""


def find_changes(named: NamedTemplates, first: int, second: int) -> Changes:
    """Compare the most typical page of one cluster with that of another."""
    table, dataset = named.words(), named.dataset
    pages, rows = zip(*(_fixed_words(named, table, c) for c in (first, second)), strict=True)
    texts = [table.texts.take(chosen).to_pylist() for chosen in rows]
    keys = [list(map(squashed, words)) for words in texts]
    steps = SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes()
    edits = [(slice(i, j), slice(k, m)) for kind, i, j, k, m in steps if kind != "equal"]

    def wording(side: int) -> Wording:
        other, runs = "".join(keys[1 - side]), []
        for run in (edit[side] for edit in edits):
            letters = "".join(keys[side][run])
            if letters and not (len(letters) >= _MOVED_LETTERS and letters in other):
                runs.append(run)
        marked = [row for run in runs for row in rows[side][run]]
        phrases = dict.fromkeys(" ".join(texts[side][run]) for run in runs)
        return Wording(pages[side], table.corners[marked], list(phrases))

    before, after = (
        np.bincount(dataset.boxes.classes[dataset.boxes.rows(p)], minlength=len(dataset.classes))
        for p in pages
    )
    boxes = {dataset.classes[c]: int(after[c] - before[c]) for c in np.flatnonzero(after != before)}
    return Changes(wording(0), wording(1), all(map(len, rows)), boxes)


def _fixed_words(named: NamedTemplates, table: WordTable, cluster: int) -> tuple[int, Ints]:
    """Return a typical page, and the rows of its words that most of the cluster's pages have."""
    dataset, pages = named.dataset, spread(named.clusters.members(cluster), _SAMPLED_PAGES)
    words = {p: list(map(squashed, table.texts[table.rows(p)].to_pylist())) for p in pages}
    counts = Counter(word for found in words.values() for word in set(found))
    fixed = {word for word, count in counts.items() if word and 2 * count > len(pages)}
    page = max(pages, key=lambda p: len(fixed.intersection(words[p])))
    rows = table.rows(page)
    centres = (table.corners[rows, :2] + table.corners[rows, 2:]) / 2
    filled = dataset.page_boxes(page)[value_boxes(dataset, dataset.boxes.rows(page))]
    kept = np.array([word in fixed for word in words[page]], bool) & ~contained(centres, filled)
    return page, rows.start + np.flatnonzero(kept)[:_MOST_WORDS]
