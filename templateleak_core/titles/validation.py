"""Cross-validate the classifier, by document or by template, and with a feature group left out."""

from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np

from templateleak_core._runtime.compiled import map_ahead
from templateleak_core._runtime.progress import Progress
from templateleak_core.titles.examples import Example
from templateleak_core.titles.fitting import fit, score
from templateleak_core.titles.scores import Tally, Validation

Folds = list[list[int]]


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
