"""Estimate, from a seeded sample, what OCR would add where it was left out."""

import numpy as np

from templateleak_core.arrays import Flags, Ints
from templateleak_core.auditing.roles import Roles
from templateleak_core.dataset import Dataset
from templateleak_core.matching.matches import Matches
from templateleak_core.progress import Progress
from templateleak_core.signals import wording
from templateleak_core.signals.parts import parts_of
from templateleak_core.words.page import Source
from templateleak_core.words.reading import pictures_unfetched, sampled_words
from templateleak_core.workspace.memory import Memory

TARGET_PAGES, REFERENCE_PAGES = 40, 60
_SAMPLES: Memory[tuple[Ints, Flags, int]] = Memory(8)


def ocr_estimate(
    dataset: Dataset,
    roles: Roles,
    matches: Matches,
    overlap: Flags,
    cache: bool,
    progress: Progress,
) -> list[str]:
    """A sentence, if OCR was left out of the default signal. Nothing is fetched for it."""
    in_target = roles.pages(dataset)[1]
    left_out = in_target & (parts_of(dataset).sources == Source.LEFT_OUT)
    if not left_out.any() or pictures_unfetched(dataset):
        return []
    pages, linked, read = _SAMPLES.get(
        (dataset.fingerprint, roles),
        lambda: _sample(dataset, roles, matches, left_out, cache, progress),
    )
    added = int((linked & ~overlap[pages]).sum())
    opening = f"OCR of {len(pages)} {roles.target} pages and {read} {roles.reference} pages"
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


def _sample(
    dataset: Dataset,
    roles: Roles,
    matches: Matches,
    left_out: Flags,
    cache: bool,
    progress: Progress,
) -> tuple[Ints, Flags, int]:
    """The sampled target pages, which of them match by wording, and the reference pages read.

    Those are each sampled page's nearest by the other evidence, and some at random.
    """
    rng = np.random.default_rng(0)
    pages = rng.permutation(np.flatnonzero(left_out))[:TARGET_PAGES]
    nearest = matches.nearest[pages, dataset.splits.index(roles.reference)]
    others = rng.permutation(dataset.split_pages(roles.reference))[:REFERENCE_PAGES]
    references = np.union1d(nearest[nearest >= 0], others)
    table = sampled_words(dataset, np.union1d(pages, references), cache, progress)
    features = wording.FixedWording.of_words(dataset, table, progress)
    scores = features.score(np.repeat(pages, len(references)), np.tile(references, len(pages)))
    best = scores.reshape(len(pages), -1).max(axis=1)
    return pages, best >= wording.TAU, len(references)
