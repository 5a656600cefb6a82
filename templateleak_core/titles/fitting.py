"""Train the classifier with scikit-learn, and score it on labelled documents."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from templateleak_core._runtime.arrays import Flags, Floats
from templateleak_core._runtime.errors import InputError
from templateleak_core.titles.detector import Detection, titles_on, with_depths
from templateleak_core.titles.examples import Example
from templateleak_core.titles.groups import RELATIVE_GROUPS
from templateleak_core.titles.model import VERSION, TitleModel
from templateleak_core.titles.paper_features import MIN_COUNTS, SIZE_BINS, SIZE_PREFIX, size_bin
from templateleak_core.titles.relative_features import RARELY_TITLES
from templateleak_core.titles.scores import Counts, Tally, match_titles

_RELATIVE_C = 0.3
"""scikit-learn's inverse regularisation strength, when any relative group is trained on."""
_SCALES = {"ChN1": 0.1, "ChN2": 0.1, "FTU": 0.1, "FS": 0.1, "FO": 0.3, "LO": 0.3}
"""Beside relative groups, these are scaled down: they learn a publisher, not what a title is."""
_THINNING = 10
"""Of the segments that are plainly not titles, one in this many is trained on, with this weight."""


def fit(examples: Sequence[Example], groups: Collection[str]) -> TitleModel:
    """Train a logistic regression on the features of these groups."""
    from sklearn.linear_model import LogisticRegression

    if len({bool(label) for example in examples for label in np.unique(example.labels)}) < 2:
        raise InputError("Training needs both titles and other text, but found only one of them.")
    counts = Counter[str]()
    for example in examples:
        counts.update(dict(zip(example.names, np.bincount(example.columns).tolist(), strict=True)))
    edges = _size_edges(counts)
    names = [
        n
        for n in counts
        if not n.startswith(SIZE_PREFIX) and counts[n] >= MIN_COUNTS.get(_group(n), 1)
    ]
    names += [f"{SIZE_PREFIX}bin {number}" for number in range(SIZE_BINS)]
    names = sorted(name for name in names if _group(name) in groups)
    relative = not RELATIVE_GROUPS.keys().isdisjoint(groups)
    scale = np.array([_SCALES.get(_group(name), 1.0) if relative else 1.0 for name in names])
    index = {name: column for column, name in enumerate(names)}
    matrices, labels, weights = zip(*(_rows(e, index, edges) for e in examples), strict=True)
    learner = LogisticRegression(
        C=_RELATIVE_C if relative else 1.0, solver="liblinear", tol=1e-3, random_state=0
    )
    matrix = sparse.vstack(matrices) @ sparse.diags(scale)
    learner.fit(matrix, np.concatenate(labels), np.concatenate(weights))
    learnt = zip(names, (learner.coef_[0] * scale).round(3).tolist(), strict=True)
    bias = round(float(learner.intercept_[0]), 3)
    return TitleModel(VERSION, tuple(groups), edges, bias, {name: w for name, w in learnt if w})


def score(model: TitleModel, example: Example) -> Tally:
    """Count the titles and the segments of one document that a model gets right."""
    scores = segment_scores(model, example)
    remaining, detections = iter(scores.tolist()), list[Detection]()
    for page in example.pages:
        detections += titles_on(page, list(islice(remaining, page.segment_count())))
    titles, predicted, true = with_depths(detections), scores > 0, example.labels
    pairs, sizes = match_titles(titles, example.gold), (len(titles), len(example.gold))
    return Tally(
        Counts(len(pairs), *sizes),
        Counts(len(match_titles(titles, example.gold, str)), *sizes),
        Counts(int((predicted & true).sum()), int(predicted.sum()), int(true.sum())),
        len(scores),
        sum(a.depth == b.depth for a, b in pairs),
    )


def segment_scores(model: TitleModel, example: Example) -> Floats:
    """Return each segment's log-odds of being in a title."""
    weights = [model.weights.get(size_bin(name, model.size_edges), 0.0) for name in example.names]
    return np.asarray(_matrix(example) @ np.array(weights) + model.bias)


def _rows(
    example: Example, index: dict[str, int], edges: list[float]
) -> tuple[sparse.csr_array, Flags, Floats]:
    """Return the thinned training rows in the columns of `index`, with labels and weights."""
    matrix = _matrix(example)
    plain = (matrix @ np.isin(example.names, RARELY_TITLES).astype(float) > 0) & ~example.labels
    kept = ~plain | (np.cumsum(plain) % _THINNING == 0)
    columns = np.array([index.get(size_bin(name, edges), -1) for name in example.names], np.int64)
    known = np.flatnonzero(columns >= 0)
    to_index = sparse.csr_array(
        (np.ones(len(known)), (known.astype(np.int32), columns[known].astype(np.int32))),
        (len(columns), len(index)),
    )
    weights = np.where(plain, float(_THINNING), 1.0)
    return matrix[kept] @ to_index, example.labels[kept], weights[kept]


def _matrix(example: Example) -> sparse.csr_array:
    ones = np.ones(len(example.columns), np.float32)
    shape = len(example.labels), len(example.names)
    return sparse.csr_array((ones, example.columns, example.offsets.astype(np.int32)), shape)


def _size_edges(counts: Counter[str]) -> list[float]:
    """Return the edges of font size bins that hold equally many segments, ignoring rare sizes."""
    sizes = {
        float(n.removeprefix(SIZE_PREFIX)): c
        for n, c in counts.items()
        if n.startswith(SIZE_PREFIX) and c > 2
    }
    if not sizes:
        return []
    shares = np.arange(1, SIZE_BINS) / SIZE_BINS
    edges = np.quantile(list(sizes), shares, weights=list(sizes.values()), method="inverted_cdf")
    return [round(float(edge) + 0.05, 2) for edge in edges]


def _group(name: str) -> str:
    return name.partition(":")[0]
