"""How the audit's answer moves with τ, with B and with the method."""

from dataclasses import replace

import numpy as np
import pandas as pd

from templateleak_core._runtime.messages import Progress
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.result import Audit, Outcome
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.clusters import cut_forest
from templateleak_core.similarity.matching.pairs import Pairs, reaches
from templateleak_core.similarity.settings import METHOD_CHOICES

MAP_BINS = (8, 16, 24, 32, 48, 64, 128)
MAP_TAUS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
_CURVE_POINTS = 26


def tau_curve(auditor: Auditor, result: Audit, progress: Progress) -> list[Outcome]:
    """Return outcomes by rising τ. Unverified MinHash matches anew per τ, so has only its sweep."""
    outcomes = [*result.sweep, result.outcome]
    if result.matches.verified:
        taus = np.linspace(result.matches.floor, 1, _CURVE_POINTS).round(2)
        taus = np.maximum(taus, result.matches.floor)
        outcomes += auditor.outcomes(result.settings, taus.tolist(), progress)
    return sorted({outcome.tau: outcome for outcome in outcomes}.values(), key=lambda o: o.tau)


def overlap_map(auditor: Auditor, settings: Settings, progress: Progress) -> pd.DataFrame:
    """Return the exact overlap fraction, with a row per B and a column per τ."""
    rows = {}
    for bins in sorted({*MAP_BINS, settings.grouping.bins}):
        grouping = replace(settings.grouping, bins=bins, method="exact", verify=True)
        base = Settings(grouping, 1.0, (), reference=settings.reference, target=settings.target)
        overlaps = [auditor.overlap(replace(base, tau=tau), progress) for tau in MAP_TAUS]
        rows[bins] = [overlap.fraction if overlap else np.nan for overlap in overlaps]
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(MAP_TAUS))


def borderline_pairs(result: Audit, count: int) -> tuple[Pairs, Pairs]:
    """Return the `count` links that are just above τ, and the `count` that are just below it.

    These are forest edges, so each one decides whether two groups of pages are connected.
    """
    above, below = cut_forest(result.matches, result.settings.tau)
    return above[::-1][:count], below[:count]


def compare_methods(auditor: Auditor, settings: Settings, progress: Progress) -> pd.DataFrame:
    """Return a row per method: its overlap at these settings, and its errors against exact."""
    partitions = {
        title: auditor.partition(
            replace(settings, grouping=replace(settings.grouping, method=method, verify=verify)),
            progress,
        )
        for title, (method, verify) in METHOD_CHOICES.items()
    }
    exact = next(iter(partitions.values()))
    sample = exact.matches.sample[reaches(exact.matches.sample.similarity, settings.tau)]
    rows = []
    for title, (_, _, clusters, slices) in partitions.items():
        row: dict[str, object] = {"Method": title}
        if slices and exact.slices:
            row["Overlap pages"] = slices.counts.overlap_pages
            row["Missed"] = int((exact.slices.overlap & ~slices.overlap).sum())
            row["False"] = int((slices.overlap & ~exact.slices.overlap).sum())
        together = clusters.labels[sample.first] == clusters.labels[sample.second]
        row["Clusters"] = len(clusters)
        row["Largest"] = int(clusters.sizes.max(initial=0))
        row["Pairs kept"] = f"{together.mean():.1%}" if len(sample) else "–"
        rows.append(row)
    return pd.DataFrame(rows)
