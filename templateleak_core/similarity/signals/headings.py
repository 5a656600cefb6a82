"""The `headings` signal: the Jaccard similarity of whole documents' sets of headings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Floats, Ints, offsets_of
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import (
    MAX_LISTED,
    Progress,
    counted,
    listed,
    printable,
    silent,
)
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.pictures import failures
from templateleak_core.similarity.matching.dense import clustering_join
from templateleak_core.similarity.matching.matches import Collect, Matches
from templateleak_core.similarity.matching.sets import TokenSets, build_sets
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.base import Comparison, Heading, Highlights, Signal
from templateleak_core.titles.model import default_model
from templateleak_core.titles.outlines import VERSION, Outline, OutlineRequest, read_outlines
from templateleak_core.titles.truth import listed_titles

_MIN_HEADINGS = 3
"""A document with fewer distinct headings is not compared."""
_MAX_SHARE_WITH_FIELDS = 0.1
_PAGE_SECONDS = 0.006


@dataclass(frozen=True)
class _Headings:
    outlines: list[Outline]
    """The outline of each file."""
    sets: TokenSets
    groups: Ints
    """Each page's index into `sets`, which is the same throughout a file, or -1."""


def missing_input(dataset: Dataset) -> str | None:
    return None if dataset.has_pdfs else "PDFs"


def suits(dataset: Dataset) -> bool:
    """Return whether hardly any file has form fields, and most are long enough for headings."""
    with_fields = len(np.unique(dataset.page_files[dataset.box_counts > 0]))
    long = np.diff(dataset.file_starts) > 1
    return with_fields < _MAX_SHARE_WITH_FIELDS * len(long) and bool(long.mean() >= 0.5)


def prepare(dataset: Dataset, cache: bool, progress: Progress) -> Ints:
    outlines, unread = _headings(dataset, cache, progress).outlines, dict[int, str]()
    for start, outline in zip(dataset.file_starts.tolist(), outlines, strict=False):
        unread |= {start + page: outline.cause for page in outline.unread}
    for page, cause in unread.items():
        failures(dataset).setdefault(page, cause)
    return np.array(sorted(unread), np.int64)


def coverage_warnings(dataset: Dataset) -> list[str]:
    found = _headings(dataset)
    problems = [outline.problem for outline in found.outlines if outline.problem]
    pairs = zip(dataset.files, found.outlines, found.sets.page_sets, strict=True)
    few = [printable(file) for file, outline, group in pairs if group < 0 and not outline.problem]
    mixed = "Not every PDF has a list of titles, so all are compared by the titles detected."
    warnings = [mixed] * (0 < len(listed_titles(dataset)) < int(dataset.pdf_files.sum()))
    warnings += [f"Not compared. {problem}" for problem in problems[:MAX_LISTED]]
    if more := len(problems[MAX_LISTED:]):
        warnings.append(f"{counted(more, 'more PDF')} could not be read for headings.")
    if names := listed(few):
        warnings.append(
            f"Not compared, with under {_MIN_HEADINGS} headings beside names and dates: {names}."
        )
    return warnings


def comparable(dataset: Dataset, grouping: Grouping) -> Flags:
    return _headings(dataset).groups >= 0


def match(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    found = _headings(dataset)
    collector = collect(found.groups)
    clustering_join(found.sets, floor, collector, progress)
    return collector.finish(floor)


def score(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    found = _headings(dataset)
    a, b = found.groups[first], found.groups[second]
    both, scores = (a >= 0) & (b >= 0), np.zeros(len(first))
    scores[both] = found.sets.similarity(a[both], b[both])
    return scores


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    outlines = [_headings(dataset).outlines[dataset.page_files[page]] for page in (first, second)]
    a, b = (set(filter(None, outline.wordings)) for outline in outlines)
    shared = a & b

    def highlights(page: int, outline: Outline) -> Highlights:
        pairs = zip(outline.titles, outline.wordings, strict=True)
        headings = tuple(Heading(title, wording, wording in shared) for title, wording in pairs)
        return Highlights.without_boxes(dataset, page, outline=headings)

    return Comparison(
        len(shared) / max(len(a | b), 1),
        f"{counted(len(shared), 'heading')} shared, of {len(a):,} in the first document and "
        f"{len(b):,} in the second",
        highlights(first, outlines[0]),
        highlights(second, outlines[1]),
    )


def _headings(dataset: Dataset, cache: bool = False, progress: Progress = silent) -> _Headings:
    """Read the headings: the true ones if every file has them, so like is compared with like."""

    def work() -> _Headings:
        true, counts = listed_titles(dataset), np.diff(dataset.file_starts).tolist()
        pdfs = np.flatnonzero(dataset.pdf_files).tolist()
        true = true if len(true) == len(pdfs) else {}
        wanted = [OutlineRequest(dataset.files[k], counts[k], true.get(k)) for k in pdfs]
        found = read_outlines(dataset.root, wanted, default_model(), cache, progress)
        by_file = dict(zip(pdfs, found, strict=True))
        outlines = [by_file.get(k, Outline([], [])) for k in range(len(counts))]
        distinct = [sorted(set(filter(None, outline.wordings))) for outline in outlines]
        kept = [texts * (len(texts) >= _MIN_HEADINGS) for texts in distinct]
        codes = pd.factorize(pd.Series([text for row in kept for text in row], dtype="str"))[0]
        sets = build_sets(offsets_of(np.array(list(map(len, kept)))), codes)
        return _Headings(outlines, sets, sets.page_sets[dataset.page_files])

    return kept_with(dataset, _Headings, work)


SIGNAL = Signal(
    name="headings",
    version=VERSION,
    default_tau=0.5,
    floor=0.2,
    compared_noun="headings",
    blind_spot="The headings signal matches whole headings, word for word. It misses a template "
    "whose headings were reworded or translated, and documents that have hardly any",
    missing_input=missing_input,
    coverage_warnings=coverage_warnings,
    prepare=prepare,
    comparable=comparable,
    match=match,
    score=score,
    compare=compare,
    estimate_seconds=lambda dataset, grouping, floor: _PAGE_SECONDS * len(dataset),
    sweep=(0.3, 0.4, 0.6, 0.8),
    pages_phrase="{} in documents with headings",
    unit="document",
)
