"""The pages that an audit could not compare, and how high they could take the overlap."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.phrases import counted, joined, listed
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.split_names import split_of_path
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import pictures_unfetched, sampled_words
from templateleak_core.leakage.roles import Roles
from templateleak_core.leakage.slices import Overlap
from templateleak_core.similarity.matching.matches import Matches
from templateleak_core.similarity.signals import wording
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.evidence import parts_of

# MERGED: Estimate, from a seeded sample, what OCR would add where it was left out.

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


@dataclass(frozen=True, eq=False)
class NotCompared:
    """Pages that are not blank but gave the signal nothing, and files that could not be loaded.

    It is false if there are none, as under every signal that calls such pages empty.
    """

    dataset: Dataset = field(repr=False)
    roles: Roles | None
    by_cause: Mapping[str, Ints] = field(repr=False)
    file_splits: tuple[str | None, ...]
    """The split of each file that loading rejected, or None where that cannot be told."""

    @staticmethod
    def of(dataset: Dataset, roles: Roles | None, signal: Signal) -> "NotCompared":
        if signal.missed is None:
            return NotCompared(dataset, roles, {}, ())
        return NotCompared(dataset, roles, signal.missed(dataset), _rejected_file_splits(dataset))

    def __bool__(self) -> bool:
        return bool(self.file_splits or self.pages.any())

    @cached_property
    def pages(self) -> Flags:
        flags = np.zeros(len(self.dataset), bool)
        for pages in self.by_cause.values():
            flags[pages] = True
        return flags

    @property
    def affects_overlap(self) -> bool:
        """Whether any of them lies, or may lie, in the reference or the target split."""
        roles = self.roles
        return roles is not None and bool(
            self._pages_in(roles.reference) or self._pages_in(roles.target)
        )

    @property
    def subject(self) -> str:
        """What they are, to start a sentence: `3 pages and 1 file`."""
        counts = ((int(self.pages.sum()), "page"), (len(self.file_splits), "file"))
        return joined([counted(count, noun) for count, noun in counts if count])

    def highest_fraction(self, overlap: Overlap | None) -> float | None:
        """The overlap fraction at worst. One reference page can be the twin of every novel page."""
        if overlap is None or self.roles is None:
            return None
        if self._pages_in(self.roles.reference):
            return 1.0
        unknown = self._pages_in(self.roles.target)
        return (overlap.overlap_pages + unknown) / (overlap.test_pages + unknown)

    def table(self) -> pd.DataFrame:
        """A row for each page, with `page`, `split` and `cause`. The target's come first."""
        dataset, causes = self.dataset, np.zeros(len(self.dataset), np.int64)
        for place, pages in enumerate(self.by_cause.values()):
            causes[pages] = place
        pages = np.flatnonzero(self.pages)
        if self.roles:
            in_reference, in_target = self.roles.pages(dataset)
            pages = pages[np.lexsort((~in_reference[pages], ~in_target[pages]))]
        columns = {
            "page": dataset.page_table["name"].array.take(pages),
            "split": pd.array(dataset.splits, "str").take(dataset.page_splits[pages]),
            "cause": pd.array(list(self.by_cause), "str").take(causes[pages]),
        }
        return pd.DataFrame(columns)

    def warning(self, *, with_names: bool = True) -> str:
        """Counts by split and by cause, or nothing if every page was compared."""
        table, sentences = self.table(), []
        if len(table):
            counts = table["split"].value_counts(sort=False)
            where = joined([f"{count:,} in {split}" for split, count in counts.items()])
            sentences.append(f"{counted(len(table), 'page')} could not be compared ({where}).")
            for cause, rows in table.groupby("cause", sort=False):
                which = (
                    listed(rows["page"], len(rows)) if with_names else counted(len(rows), "page")
                )
                sentences.append(f"For {which}: {cause}.")
        if self.file_splits:
            files = counted(len(self.file_splits), "file")
            sentences.append(f"{files} could not be loaded, and the warnings from loading say why.")
        return " ".join(sentences)

    def to_dict(self, overlap: Overlap | None) -> dict[str, Any]:
        """Plain JSON values."""
        table, roles = self.table(), self.roles
        names = {roles.target: "target", roles.reference: "reference"} if roles else {}
        role = table["split"].map(lambda split: names.get(split, "other"))
        parts = {name: table[role == name] for name in ("target", "reference", "other")}
        return {
            **{
                name: {"count": len(rows), "pages": rows.to_dict("records")}
                for name, rows in parts.items()
            },
            "rejected_files": len(self.file_splits),
            "highest_fraction": self.highest_fraction(overlap),
        }

    def _pages_in(self, split: str) -> int:
        """A rejected file that may belong there counts as long as the longest that was loaded."""
        dataset = self.dataset
        files = sum(own in (split, None) for own in self.file_splits)
        longest = int(np.diff(dataset.file_starts).max())
        return int(self.pages[dataset.split_pages(split)].sum()) + files * longest


def _rejected_file_splits(dataset: Dataset) -> tuple[str | None, ...]:
    """A file is taken to be in the split of all the others in its folder, if they have one."""
    count = dataset.findings.rejected_files
    files = sorted(set(dataset.origin.files) - set(dataset.files)) if count else []
    if len(files) != count or dataset.origin.splits or not count:
        return (None,) * count
    folders = np.array([posixpath.dirname(file) for file in dataset.files])

    def split_of(file: str) -> str | None:
        beside = (folders == posixpath.dirname(file))[dataset.page_files]
        splits = np.unique(dataset.page_splits[beside])
        split = dataset.splits[splits[0]] if len(splits) == 1 else None
        return split if split_of_path(file) in (split, None) else None

    return tuple(map(split_of, files))
