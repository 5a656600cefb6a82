"""Train the classifier with scikit-learn, score it, and cross-validate it."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from templateleak_core._runtime.arrays import Flags, Floats
from templateleak_core._runtime.compiled import map_ahead
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core.titles.detector import Detection, titles_on, with_depths
from templateleak_core.titles.examples import Example
from templateleak_core.titles.features import (
    MIN_COUNTS,
    RARELY_TITLES,
    SIZE_BINS,
    SIZE_PREFIX,
    size_bin,
)
from templateleak_core.titles.groups import RELATIVE_GROUPS
from templateleak_core.titles.model import VERSION, TitleModel
from templateleak_core.titles.scores import Counts, Tally, Validation, match_titles

_RELATIVE_C = 0.3
"""scikit-learn's inverse regularisation strength, when any relative group is trained on."""
_SCALES = {"ChN1": 0.1, "ChN2": 0.1, "FTU": 0.1, "FS": 0.1, "FO": 0.3, "LO": 0.3}
"""Beside relative groups, these are scaled down: they learn a publisher, not what a title is."""
_THINNING = 10
"""Of the segments that are plainly not titles, one in this many is trained on, with this weight."""
Folds = list[list[int]]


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


def folds_of(units: Mapping[int, Hashable], count: int, seed: int) -> Folds:
    """Assign documents to folds in whole units: the largest first, each to the smallest fold."""
    members: dict[Hashable, list[int]] = {}
    for document, unit in units.items():
        members.setdefault(unit, []).append(document)
    groups, folds = list(members.values()), [list[int]() for _ in range(min(count, len(members)))]
    shuffled = (groups[place] for place in np.random.default_rng(seed).permutation(len(groups)))
    for group in sorted(shuffled, key=len, reverse=True):
        min(folds, key=len).extend(group)
    return folds


def cross_validate(
    examples: Mapping[int, Example],
    folds: Folds,
    groups: Collection[str],
    extra: Sequence[Example],
    progress: Progress,
) -> dict[int, Tally]:
    """Return each document's held-out tally. `extra` is trained on in every fold, never scored."""

    def held_out(fold: list[int]) -> list[tuple[int, Tally]]:
        model = fit([*(e for k, e in examples.items() if k not in fold), *extra], groups)
        return [(k, score(model, examples[k])) for k in fold]

    tallies: dict[int, Tally] = {}
    progress("Cross-validating", 0.0)
    for done, scored in enumerate(map_ahead(held_out, folds, 2), 1):
        progress("Cross-validating", done / len(folds))
        tallies.update(scored)
    return dict(sorted(tallies.items()))


def validate(
    examples: Mapping[int, Example],
    templates: Mapping[int, Hashable],
    groups: Collection[str],
    extra: Sequence[Example],
    count: int,
    seed: int,
    progress: Progress,
) -> list[Validation]:
    """Cross-validate by document and by template. Either is left out if it has only one unit."""
    found: list[Validation] = []
    for unit, units in (
        ("document", {k: k for k in examples}),
        ("template", {k: templates[k] for k in examples}),
    ):
        if len(folds := folds_of(units, count, seed)) > 1:
            distinct, step = len(set(units.values())), _with_step_name(progress, f"Folds by {unit}")
            if found and distinct == len(examples):  # Each template is one document: same folds.
                tallies = found[0].tallies
            else:
                tallies = cross_validate(examples, folds, groups, extra, step)
            found.append(Validation(unit, distinct, len(folds), tallies))
    return found


def ablate(
    examples: Mapping[int, Example],
    folds: Folds,
    groups: Sequence[str],
    extra: Sequence[Example],
    progress: Progress,
) -> dict[str, Tally]:
    """Return, for each feature group, the cross-validated tally without that group."""
    found = {}
    for group in groups if len(groups) > 1 else ():
        rest, step = set(groups) - {group}, _with_step_name(progress, f"Without {group}")
        found[group] = sum(cross_validate(examples, folds, rest, extra, step).values(), Tally())
    return found


def _with_step_name(progress: Progress, name: str) -> Progress:
    return lambda step, fraction: progress(name, fraction)
