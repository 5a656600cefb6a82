"""Train the classifier with scikit-learn, and score it on labelled documents."""

from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.dataset import Title
from templateleak_core.titles import relative_features
from templateleak_core.titles.detector import titles_on, with_depths
from templateleak_core.titles.examples import Example
from templateleak_core.titles.groups import RELATIVE_GROUPS
from templateleak_core.titles.model import VERSION, TitleModel
from templateleak_core.titles.paper_features import LEAST, SIZE, SIZE_BINS, size_bin
from templateleak_core.titles.scores import Counts, Tally, matched

_STRENGTH = 0.3
_DAMPED = {"ChN1": 0.1, "ChN2": 0.1, "FTU": 0.1, "FS": 0.1, "FO": 0.3, "LO": 0.3}
"""Beside the relative groups, these are held back: they learn a publisher, not what a title is."""
_THINNING = 10
"""Only one in so many of the segments of plain paragraphs is trained on, with that weight."""


def fit(examples: Sequence[Example], groups: Collection[str]) -> TitleModel:
    from sklearn.linear_model import LogisticRegression

    if len({bool(label) for own in examples for label in np.unique(own.labels)}) < 2:
        raise InputError("Training takes both titles and other text, and found only one of them.")
    counts: dict[str, int] = {}
    for own in examples:
        for name, count in zip(own.names, np.bincount(own.columns).tolist(), strict=True):
            counts[name] = counts.get(name, 0) + count
    edges = _size_edges(counts)
    names = [
        n
        for n, count in counts.items()
        if not n.startswith(SIZE) and count >= LEAST.get(_group(n), 1)
    ]
    names += [f"{SIZE}bin {number}" for number in range(SIZE_BINS)]
    names = sorted(name for name in names if _group(name) in groups)
    relative = not RELATIVE_GROUPS.keys().isdisjoint(groups)
    scale = np.array([_DAMPED.get(_group(name), 1.0) if relative else 1.0 for name in names])
    index = {name: place for place, name in enumerate(names)}
    matrices, labels, weights = zip(*(_rows(own, index, edges) for own in examples), strict=True)
    learner = LogisticRegression(
        C=_STRENGTH if relative else 1.0, solver="liblinear", tol=1e-3, random_state=0
    )
    learner.fit(
        sparse.vstack(matrices) @ sparse.diags(scale),
        np.concatenate(labels),
        np.concatenate(weights),
    )
    found = zip(names, (learner.coef_[0] * scale).round(3).tolist(), strict=True)
    bias = round(float(learner.intercept_[0]), 3)
    return TitleModel(VERSION, tuple(groups), edges, bias, {name: w for name, w in found if w})


def score(model: TitleModel, own: Example) -> Tally:
    scores = segment_scores(model, own)
    found, said = titles_in(own, scores), scores > 0
    pairs, sizes = matched(found, own.gold), (len(found), len(own.gold))
    return Tally(
        Counts(len(pairs), *sizes),
        Counts(len(matched(found, own.gold, str)), *sizes),
        Counts(int((said & own.labels).sum()), int(said.sum()), int(own.labels.sum())),
        len(scores),
        sum(a.depth == b.depth for a, b in pairs),
    )


def segment_scores(model: TitleModel, own: Example) -> Floats:
    weights = [model.weights.get(_binned(name, model.size_edges), 0.0) for name in own.names]
    return np.asarray(_matrix(own) @ np.array(weights) + model.bias)


def titles_in(own: Example, scores: Floats) -> list[Title]:
    remaining = iter(scores.tolist())
    counts = (
        sum(len(line.segments) for b in page.blocks for line in b.lines) for page in own.pages
    )
    return with_depths(
        found
        for page, count in zip(own.pages, counts, strict=True)
        for found in titles_on(page, list(islice(remaining, count)))
    )


def _rows(
    own: Example, index: dict[str, int], edges: list[float]
) -> tuple[sparse.csr_array, np.ndarray, Floats]:
    matrix = _matrix(own)
    dull = (matrix @ np.isin(own.names, relative_features.DULL).astype(float) > 0) & ~own.labels
    kept = ~dull | (np.cumsum(dull) % _THINNING == 0)
    places = np.array([index.get(_binned(name, edges), -1) for name in own.names], np.int64)
    known = np.flatnonzero(places >= 0)
    renamed = sparse.csr_array(
        (np.ones(len(known)), (known.astype(np.int32), places[known].astype(np.int32))),
        (len(places), len(index)),
    )
    return matrix[kept] @ renamed, own.labels[kept], np.where(dull, float(_THINNING), 1.0)[kept]


def _matrix(own: Example) -> sparse.csr_array:
    shape = len(own.labels), len(own.names)
    return sparse.csr_array(
        (np.ones(len(own.columns), np.float32), own.columns, own.offsets.astype(np.int32)), shape
    )


def _size_edges(counts: dict[str, int]) -> list[float]:
    """Of bins with equally many segments, as far as ties allow. Rare sizes do not count."""
    sizes = {
        float(n.removeprefix(SIZE)): c for n, c in counts.items() if n.startswith(SIZE) and c > 2
    }
    if not sizes:
        return []
    shares = np.arange(1, SIZE_BINS) / SIZE_BINS
    edges = np.quantile(list(sizes), shares, weights=list(sizes.values()), method="inverted_cdf")
    return [round(float(edge) + 0.05, 2) for edge in edges]


def _binned(name: str, edges: list[float]) -> str:
    return size_bin(name, edges) if name.startswith(SIZE) else name


def _group(name: str) -> str:
    return name.partition(":")[0]
