"""Warnings that an audit's overlap may be wrong: evidence it missed, and chained clusters."""

from collections.abc import Callable

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import Progress, counted, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.pictures import failures_by_cause
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import pictures_unfetched, sampled_words
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.leakage.slices import Overlap
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.matching.matches import Matches
from templateleak_core.similarity.matching.pairs import reaches
from templateleak_core.similarity.signals import wording
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.evidence import evidence_of
from templateleak_core.similarity.signals.fixed_wording import FixedWording

READER_FAILED = "A picture or a text could not be read"
"""A private report finds that warning by these opening words, and hides the names in it."""
_NOTABLE_SHARE = 0.1
"""Warn when about this much of a split's boxes or annotated pages can match nothing."""
_INDIRECT_SHARE = 0.1
"""Warn when more of the overlap than this matches no reference page itself."""
_GIANT_SHARE, _GIANT_PAGES, _SAMPLED_PAIRS = 0.1, 20, 400
"""Pairs are sampled from a cluster this large, to see whether its pages are alike."""
_OCR_TARGET_PAGES, _OCR_REFERENCE_PAGES = 40, 60
_OCR_SAMPLES: MemoryCache[tuple[Ints, Flags, int]] = MemoryCache(8)


def reader_warnings(dataset: Dataset, pages: Ints) -> list[str]:
    """Name these pages, which were compared although part of each could not be read."""
    return [
        f"{READER_FAILED} for {counted(len(rows), 'page')}, compared without it. "
        f"For {listed(map(dataset.page_name, rows), len(rows))}: {cause}."
        for cause, rows in failures_by_cause(dataset, pages).items()
    ]


def split_warnings(
    dataset: Dataset, roles: SplitRoles, signal: Signal, compared: Flags, some_unreadable: bool
) -> list[str]:
    """Warn if the signal can use none, or too little, of the reference or the target split."""
    in_reference, in_target = roles.pages(dataset)
    page = ("readable " if some_unreadable else "") + signal.pages_phrase.format("page")
    if not compared[in_target].any():
        return [f"The {roles.target} split has no {page} to audit."]
    if not compared[in_reference].any():
        return [f"The {roles.reference} split has no {page} to match."]
    if signal.has_bins:
        return _class_warnings(dataset, roles)
    warnings = []
    if signal.robust and signal.not_compared_pages is None:
        for split, pages in ((roles.reference, in_reference), (roles.target, in_target)):
            annotated = pages & (dataset.box_counts > 0)
            left_out, total = int((annotated & ~compared).sum()), int(annotated.sum())
            if left_out > _NOTABLE_SHARE * total:
                warnings.append(
                    f"The {signal.name} signal has nothing to compare on {left_out:,} of the "
                    f"{total:,} annotated pages of {split}, so they are left out."
                )
    return warnings


def _class_warnings(dataset: Dataset, roles: SplitRoles) -> list[str]:
    """Warn if many target boxes can match nothing, because the reference lacks their class."""
    counts = dataset.class_counts
    unshared = counts[roles.target][(counts[roles.reference] == 0) & (counts[roles.target] > 0)]
    share = unshared.sum() / max(counts[roles.target].sum(), 1)
    if share < _NOTABLE_SHARE:
        return []
    return [
        f"{share:.0%} of the boxes in {roles.target} have a class that {roles.reference} lacks: "
        f"{listed(unshared.index, len(unshared))}. Boxes match only within a class, so if these "
        "are other names for the same classes, the overlap is too low."
    ]


def chaining_warning(
    clusters: Clusters, overlap: Overlap | None, tau: float, score: Callable[[Ints, Ints], Floats]
) -> str | None:
    """Warn if connected components seem to have joined unlike pages through a chain of matches."""
    signs = []
    if overlap:
        indirect = overlap.overlap_pages - overlap.direct_pages
        if indirect > _INDIRECT_SHARE * overlap.overlap_pages:
            signs.append(
                f"the overlap rests on a chain of other pages for {indirect:,} of its "
                f"{overlap.overlap_pages:,} pages"
            )
    size, total = int(clusters.sizes.max(initial=0)), int(clusters.sizes.sum())
    if size >= max(_GIANT_PAGES, _GIANT_SHARE * total):
        members = clusters.members(int(clusters.sizes.argmax()))
        first, step = np.random.default_rng(0).integers([[0], [1]], size, (2, _SAMPLED_PAIRS))
        alike = reaches(score(members[first], members[(first + step) % size]), tau).mean()
        if alike < 0.5:
            signs.append(
                f"the largest cluster holds {size / total:.0%} of compared pages, though only "
                f"about {alike:.0%} of its pairs match"
            )
    if not signs:
        return None
    advice = "A higher τ, or average linkage, breaks chains."
    return f"Clusters chain unlike pages together at τ = {tau:g}: {', and '.join(signs)}. {advice}"


def ocr_estimate(
    dataset: Dataset,
    roles: SplitRoles,
    matches: Matches,
    overlap: Flags,
    cache: bool,
    progress: Progress,
) -> list[str]:
    """If the default signal skipped OCR, estimate from a seeded sample what OCR would add.

    No picture is downloaded for the sample.
    """
    left_out = roles.pages(dataset)[1] & (evidence_of(dataset).sources == Source.LEFT_OUT)
    if not left_out.any() or pictures_unfetched(dataset):
        return []

    def match_sample() -> tuple[Ints, Flags, int]:
        rng = np.random.default_rng(0)
        pages = rng.permutation(np.flatnonzero(left_out))[:_OCR_TARGET_PAGES]
        # Read each sampled page's nearest reference page by the other evidence, and some at random.
        nearest = matches.nearest[pages, dataset.splits.index(roles.reference)]
        others = rng.permutation(dataset.split_pages(roles.reference))[:_OCR_REFERENCE_PAGES]
        references = np.union1d(nearest[nearest >= 0], others)
        table = sampled_words(dataset, np.union1d(pages, references), cache, progress)
        features = FixedWording.of_words(dataset, table, progress)
        scores = features.score(np.repeat(pages, len(references)), np.tile(references, len(pages)))
        return pages, scores.reshape(len(pages), -1).max(axis=1) >= wording.TAU, len(references)

    pages, matched, reference_count = _OCR_SAMPLES.get((dataset.fingerprint, roles), match_sample)
    added = int((matched & ~overlap[pages]).sum())
    opening = (
        f"OCR of {len(pages)} {roles.target} pages and {reference_count} {roles.reference} pages"
    )
    if not added:
        return [f"{opening} found no further overlap. A sample can miss rare templates."]
    from scipy.stats import binomtest

    interval, total = binomtest(added, len(pages)).proportion_ci(), int(left_out.sum())
    return [
        f"{opening} found {added} more with a {roles.reference} template. Reading them all would "
        f"add about {added / len(pages) * total:,.0f} pages to the overlap (95% interval "
        f"{interval.low * total:,.0f} to {interval.high * total:,.0f}), or more, since a sample "
        "misses rare templates."
    ]
