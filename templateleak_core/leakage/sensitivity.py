"""How the audit's answer moves with τ, with B and with the method."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from templateleak_core._runtime.messages import Progress
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.result import Audit, Outcome
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.matching.forest import components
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
        base = replace(settings, grouping=grouping, sweep=(), permutations=1, seed=0)
        overlaps = [auditor.overlap(replace(base, tau=tau), progress) for tau in MAP_TAUS]
        rows[bins] = [overlap.fraction if overlap else np.nan for overlap in overlaps]
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(MAP_TAUS))


def borderline_pairs(result: Audit, count: int) -> tuple[Pairs, Pairs]:
    """Return the weakest links that hold a cluster together, and the closest pairs left apart.

    Both follow the audit's own clusters, with its linkage and its corrections.
    """
    labels, links, forest = result.clusters.labels, result.clusters.links, result.matches.forest
    weakest = (k for k in reversed(range(len(links))) if _holds_together(result.clusters, k))
    apart = forest[labels[forest.first] != labels[forest.second]]
    return links[np.fromiter(islice(weakest, count), np.int64)], apart[:count]


def _holds_together(clusters: Clusters, link: int) -> bool:
    """Return whether a cluster would fall apart without this link. A merge may hold it anyway."""
    links, labels = clusters.links, clusters.labels
    first, second = links.first[link], links.second[link]
    if not clusters.is_merged(labels[first]):
        return True
    others = links[(labels[links.first] == labels[first]) & (np.arange(len(links)) != link)]
    firsts = np.append(others.first, clusters.merged[:, 0])
    parts = components(firsts, np.append(others.second, clusters.merged[:, 1]), labels >= 0)
    return bool(parts[first] != parts[second])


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
