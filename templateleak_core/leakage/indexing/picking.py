"""Choose the pages of a batch that are most worth labelling."""

import heapq

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Ints
from templateleak_core.leakage.templates.describing import spread
from templateleak_core.similarity.matching.pairs import Score

_JUDGES = 8
"""A page is typical if it is like so many other pages of its template, spread through the batch."""


def pick_pages(templates: Ints, examples: Ints, count: int, score: Score) -> list[int]:
    """Return up to `count` pages, the most useful first.

    `templates` has each page's template or -1, and `examples` each template's known pages. Every
    template with no example gets one, the largest first. A further example is then worth its
    template's pages in the batch, times what it adds to n / (n + 1) for n examples.
    """
    groups = pd.Series(templates).groupby(templates).indices
    members = {t: np.asarray(groups[t]) for t in np.unique(templates[templates >= 0]).tolist()}

    def entry(template: int, picked: int) -> tuple[bool, float, int, int]:
        known = int(examples[template]) + picked
        return known > 0, -len(members[template]) / (known + 1) / (known + 2), template, picked

    heapq.heapify(queue := [entry(template, 0) for template in members])
    pages: list[int] = []
    while queue and len(pages) < count:
        *_, template, picked = heapq.heappop(queue)
        if not picked:
            members[template] = _typical_first(members[template], score)
        pages.append(int(members[template][picked]))
        if picked + 1 < len(members[template]):
            heapq.heappush(queue, entry(template, picked + 1))
    return pages


def _typical_first(pages: Ints, score: Score) -> Ints:
    if len(pages) < 3:
        return pages
    judges = np.array(spread(pages, _JUDGES))
    first, second = np.repeat(pages, len(judges)), np.tile(judges, len(pages))
    scores = np.where(first == second, np.nan, score(first, second)).reshape(len(pages), -1)
    return pages[np.argsort(-np.nanmean(scores, axis=1), kind="stable")]
