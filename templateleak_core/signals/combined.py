"""One score from whichever of boxes, wording and pictures two pages both have.

Boxes and wording are averaged, which parts forms that have only one of them in common. A copied
picture, or boxes or wording that all but coincide, are enough alone. A similarity that decides
alone is rescaled, so that its own threshold falls on this signal's.
"""

from dataclasses import replace

import numpy as np

from templateleak_core.arrays import Flags, Floats, Ints
from templateleak_core.dataset import Dataset
from templateleak_core.matching.matches import Collect, Matches
from templateleak_core.phrases import joined
from templateleak_core.progress import Progress
from templateleak_core.settings import Grouping
from templateleak_core.signals import aligned, image, text
from templateleak_core.signals.base import Comparison, Signal
from templateleak_core.signals.features import FLOOR, Features, search
from templateleak_core.workspace.memory import Memory

TAU = 0.88
_BOXES_SHARE = 0.4
_COINCIDING = 0.99
"""Boxes or wording this alike are enough alone: a form can be translated, or set in type again."""
_DISTINCT_COLUMNS = 4.5
"""With fewer, as on any page of plain lines, boxes coincide by chance."""
_SAMPLED, _PRIOR = 2000, 5
_SHARES: Memory[float] = Memory(8)
_PARTS: dict[type[Features], Signal] = {
    aligned.Geometry: aligned.SIGNAL,
    text.Wording: text.SIGNAL,
    image.Thumbnails: image.SIGNAL,
}


def lacks(dataset: Dataset) -> str | None:
    return None if _kinds(dataset) else "boxes, text or page images"


def prepare(dataset: Dataset, cache: bool, progress: Progress) -> Ints:
    unread = [kind.of(dataset, cache, progress).unread for kind in _kinds(dataset)]
    return np.unique(np.concatenate(unread))


def comparable(dataset: Dataset, grouping: Grouping) -> Flags:
    return np.asarray(np.any([kind.of(dataset).comparable for kind in _kinds(dataset)], axis=0))


def match(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    parts = [kind.of(dataset) for kind in _kinds(dataset)]
    return search(parts, lambda a, b: score(dataset, grouping, a, b), collect, floor, progress)


def score(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    found = {kind: np.full(len(first), np.nan) for kind in _PARTS}
    for kind in _kinds(dataset):
        part = kind.of(dataset)
        both = part.telling[first] & part.telling[second]
        found[kind][both] = part.score(first[both], second[both])
    boxes, wording, picture = (_rescaled(found[k], s.default_tau) for k, s in _PARTS.items())
    share = _SHARES.get(dataset.fingerprint, lambda: _boxes_share(dataset))
    mean = share * found[aligned.Geometry] + (1 - share) * found[text.Wording]
    mean = np.where(np.isnan(mean), np.fmax(boxes, wording), mean)
    same_boxes = _rescaled(found[aligned.Geometry], _COINCIDING)
    if aligned.Geometry in _kinds(dataset):
        columns = aligned.Geometry.of(dataset).columns
        same_boxes[np.minimum(columns[first], columns[second]) < _DISTINCT_COLUMNS] = np.nan
    same_wording = _rescaled(found[text.Wording], _COINCIDING)
    best: Floats = np.fmax.reduce([mean, picture, same_boxes, same_wording])
    return np.nan_to_num(best).round(9)


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    kinds = _kinds(dataset)
    views = {
        _PARTS[kind].name: _PARTS[kind].compare(dataset, grouping, first, second)
        for kind in [k for k in kinds if k.of(dataset).comparable[[first, second]].all()] or kinds
    }
    scores = joined([f"{view.similarity:.2f} by {name}" for name, view in views.items()])
    shown = next(iter(views.values()))
    if (
        "image" in views
        and views["image"].similarity >= image.SIGNAL.default_tau > shown.similarity
    ):
        shown = views["image"]
    words = views.get("text", shown)
    return Comparison(
        float(score(dataset, grouping, np.array([first]), np.array([second]))[0]),
        f"{scores}; {shown.reason}",
        replace(shown.first, texts=words.first.texts),
        replace(shown.second, texts=words.second.texts),
        words.texts,
    )


def lay_on(dataset: Dataset, first: int, second: int) -> Floats | None:
    """As a copy lies, or else as the boxes do."""
    maps = (_PARTS[kind].lay_on(dataset, first, second) for kind in reversed(_kinds(dataset)))
    return next((found for found in maps if found is not None), None)


def _boxes_share(dataset: Dataset) -> float:
    """Each of the two counts for less, the less it confirms the other's matches in this data set.

    Boxes confirm little where they move with what is typed, and wording where it is all values.
    """
    kinds = aligned.Geometry, text.Wording
    if not set(kinds) <= set(_kinds(dataset)):
        return _BOXES_SHARE
    weights = []
    for own, other, usual in ((*kinds, _BOXES_SHARE), (*kinds[::-1], 1 - _BOXES_SHARE)):
        first, second = other.of(dataset).neighbours(_SAMPLED)
        confirmed, matched = (
            kind.of(dataset).score(first, second) >= _PARTS[kind].default_tau
            for kind in (own, other)
        )
        matched &= own.of(dataset).telling[first] & own.of(dataset).telling[second]
        weights.append(usual * (confirmed[matched].sum() + _PRIOR) / (matched.sum() + _PRIOR))
    return float(weights[0] / sum(weights))


def _kinds(dataset: Dataset) -> list[type[Features]]:
    return [kind for kind, signal in _PARTS.items() if signal.lacks(dataset) is None]


def _rescaled(similarity: Floats, tau: float) -> Floats:
    return np.asarray(np.interp(similarity, [0, tau, 1], [0, TAU, 1]))


SIGNAL = Signal(
    name="combined",
    version=1 + sum(kind.VERSION for kind in _PARTS),
    default_tau=TAU,
    floor=FLOOR,
    subject="pages",
    blind_spot="The combined signal weighs boxes and wording together. It misses a form that was "
    "both redesigned and reworded",
    lacks=lacks,
    comparable=comparable,
    match=match,
    score=score,
    compare=compare,
    sweep=(0.7, 0.8, 0.9, 0.95),
    prepare=prepare,
    seconds=lambda dataset, grouping, floor: sum(k.seconds(dataset) for k in _kinds(dataset)),
    lay_on=lay_on,
    pages="{}",
    robust=True,
)
