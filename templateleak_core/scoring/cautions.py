"""What a reader should know before trusting a score or a gap."""

import numpy as np

from templateleak_core.metric import MAP
from templateleak_core.phrases import listed
from templateleak_core.scoring.resampling import MIN_EFFECTIVE, Resampling
from templateleak_core.scoring.slicing import Slicing

_FEW_BOXES = 10


def slice_warnings(slicing: Slicing, plan: Resampling | None) -> list[str]:
    if plan is None:
        return []
    warnings, names = [], slicing.truth.class_names
    metric = slicing.truth.metric
    overlap, novel = (
        slicing.truth.class_counts(pages.astype(np.float64))
        for pages in (slicing.overlap, slicing.novel)
    )
    if len(lone := np.flatnonzero((overlap > 0) != (novel > 0))):
        where = (f"{names[i]} is only in {'overlap' if overlap[i] else 'novel'}" for i in lone)
        warnings.append(
            f"The slices do not hold the same classes ({listed(where, len(lone))}), so their "
            f"{metric.title}s average different things. Read the gap over shared classes."
        )
    fewest = np.minimum(overlap, novel)
    if metric is MAP and len(rare := np.flatnonzero((fewest > 0) & (fewest < _FEW_BOXES))):
        warnings.append(
            f"{listed((names[index] for index in rare), len(rare))}: under {_FEW_BOXES} boxes in a "
            "slice, yet mAP counts every class the same. Read the scores of each class."
        )
    least = min(plan.overlap_units, plan.novel_units)
    if plan.unit == "document":
        warnings.append(
            f"A slice has fewer than {MIN_EFFECTIVE} effective groups of related pages, so the "
            "intervals resample documents instead. Documents that share a template are not "
            "independent, so the intervals may be too narrow."
        )
    elif plan.unit is None:
        warnings.append(
            f"There is no interval: a slice has only {int(least * 10) / 10} effective "
            f"documents, and it takes {MIN_EFFECTIVE}."
        )
    return warnings
