"""Turn the PDFs whose titles are known into rows of features and labels, to train on or to score.

Lists of true titles have mistakes in their pages, spaces and numbering, so each title is searched
for among the PDF's segments.
"""

import os
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, chain
from pathlib import Path

import msgspec
import numpy as np
from rapidfuzz import fuzz, process

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import InputError, Progress, listed, printable
from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import Failure, FileWork
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.titles.blocks import MAX_TITLE_LINES, Page, unwrap
from templateleak_core.titles.document import read_document
from templateleak_core.titles.features import run_in_length, segment_features
from templateleak_core.titles.layout import CONTENTS
from templateleak_core.titles.numbering import normalise_text, normalise_title
from templateleak_core.titles.outlines import time_limit
from templateleak_core.titles.truth import bookmarks, listed_titles

_SEARCHES = ((0, 100), (0, 85), (2, 95), (2**31, 100))
"""In order: how many pages from its stated page to look for a title, and the least fuzz.ratio."""


@dataclass(frozen=True, eq=False)
class Example:
    """One document. Segment i has the features `names[columns[offsets[i]:offsets[i + 1]]]`."""

    pages: list[Page]
    names: list[str]
    offsets: Ints
    columns: Ints
    labels: Flags
    """For each segment, whether it is part of a title."""
    gold: list[Title]
    """All the true titles, each on the page where it was found, if it was."""
    unmapped: list[Title]
    """The true titles that were not found."""


@dataclass(frozen=True)
class _Candidate:
    """Consecutive segments that may be a title. Both texts are normalised, with no spaces."""

    segments: range
    text: str
    unnumbered: str
    prominence: float


def example(path: Path, gold: Sequence[Title]) -> Example:
    with read_document(path) as (profile, spooled):
        pages = list(spooled)
    offsets, columns, index = [0], array("i"), dict[str, int]()
    for names in chain.from_iterable(segment_features(page, profile) for page in pages):
        columns.extend([index.setdefault(name, len(index)) for name in names])
        offsets.append(len(columns))
    labels, found = _locate(pages, gold)
    return Example(
        pages,
        list(index),
        np.array(offsets),
        np.array(columns, np.int32),
        np.concatenate(labels),
        [Title(t.text, found.get(k, t.page - 1) + 1, t.depth) for k, t in enumerate(gold)],
        [title for k, title in enumerate(gold) if k not in found],
    )


def generated_example(number: int) -> Example:
    """Generate a prospectus, with the number as its design's seed. English and French alternate."""
    from templateleak_core.titles.prospectuses.design import design
    from templateleak_core.titles.prospectuses.writing import prospectus

    content, titles = prospectus(design(number, ("en", "fr")[number % 2]), number)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "prospectus.pdf")).write_bytes(content)
        return example(path, titles)


def _locate(pages: Sequence[Page], gold: Sequence[Title]) -> tuple[list[Flags], dict[int, int]]:
    """Return each page's segment labels, and the page index of each title that was found."""
    candidates = cache(lambda page: list(_candidates(pages[page])))
    labels = [np.zeros(page.segment_count(), bool) for page in pages]
    found: dict[int, int] = {}
    longest_first = sorted(range(len(gold)), key=lambda k: -len(gold[k].text))
    for reach, min_ratio in _SEARCHES:
        for k in (k for k in longest_first if k not in found):
            stated = gold[k].page - 1
            options = [
                (ratio, c.prominence, -abs(page - stated), -c.segments.start, page, c.segments)
                for page in range(max(stated - reach, 0), min(stated + reach + 1, len(pages)))
                for ratio, c in _matches(gold[k].text, candidates(page), min_ratio)
                if not labels[page][c.segments].any()
            ]
            if options:
                *_, found[k], segments = max(options, key=lambda option: option[:5])
                labels[found[k]][segments] = True
    return labels, found


def _matches(
    title: str, candidates: list[_Candidate], min_ratio: int
) -> Iterator[tuple[float, _Candidate]]:
    """Yield the candidates that resemble a title. One that only ends with it has a ratio of 95."""
    if not candidates:
        return
    text, unnumbered = _texts(title)
    choices = [choice for c in candidates for choice in (c.text, c.unnumbered)]
    ratios = process.cdist([text, unnumbered], choices, scorer=fuzz.ratio)
    for ratio, c in zip(ratios.reshape(2, -1, 2).max(axis=(0, 2)), candidates, strict=True):
        if len(text) > max(len(c.unnumbered) * 0.4, 5) and c.text.endswith(text):
            ratio = max(ratio, 95)
        if ratio >= min_ratio:
            yield ratio, c


def _candidates(page: Page) -> Iterator[_Candidate]:
    """Yield the first one to four lines from the start of each block, and its run-in heading."""
    lines = [line for block in page.blocks for line in block.lines]
    edges = [0, *accumulate(len(line.segments) for line in lines)]
    starts = accumulate((len(block.lines) for block in page.blocks[:-1]), initial=0)
    for start, block in zip(starts, page.blocks, strict=False):
        first = block.lines[0]
        if first.role == CONTENTS:
            continue
        options = [
            (edges[end], unwrap(line.text for line in lines[start:end]), first.style)
            for end in range(start + 1, min(start + MAX_TITLE_LINES, len(lines)) + 1)
        ]
        if run_in := first.segments[: run_in_length(first)]:
            text = "".join(segment.text for segment in run_in)
            options.append((edges[start] + len(run_in), text, run_in[-1].style))
        for end, text, style in options:
            emphasis = style.size + style.bold + style.underlined / 2
            prominence = emphasis - 50 * bool(first.role) - first.in_header_slot / 4
            yield _Candidate(range(edges[start], end), *_texts(text), prominence)


def _texts(text: str) -> tuple[str, str]:
    """Normalise a text and drop its spaces. Return it with its numbering, and without."""
    return normalise_text(text).replace(" ", ""), normalise_title(text).replace(" ", "")


class LabelledPdf(msgspec.Struct, frozen=True):
    """A PDF to learn from. Jobs store it, so a renamed field needs a step in `jobs.MIGRATIONS`."""

    index: int
    """The PDF's position in `Dataset.files`."""
    file: bytes
    """Bytes, since a file's name need not be valid Unicode."""
    pages: int
    titles: list[Title] | None
    """The true titles, or None if they are to be read from the PDF's bookmarks."""

    @property
    def name(self) -> str:
        return self.file.decode(errors="replace")


def labelled_pdfs(dataset: Dataset, files: Iterable[int] | None = None) -> list[LabelledPdf]:
    """Return the files that have a list of titles, or all files if the format has no such lists."""
    if not dataset.has_pdfs:
        raise InputError(f"{dataset.root}: holds no PDFs, and titles can be found only in PDFs.")
    known, counts = listed_titles(dataset), np.diff(dataset.file_starts).tolist()
    return [
        LabelledPdf(k, os.fsencode(dataset.files[k]), counts[k], known.get(k))
        for k in (range(len(counts)) if files is None else files)
        if k in known or (dataset.title_files is None and dataset.pdf_files[k])
    ]


def read_examples(
    root: Path, documents: Sequence[LabelledPdf], progress: Progress
) -> tuple[dict[int, Example], list[str]]:
    """Return the examples by file index, and warnings about the documents that are left out."""
    limit = 3 * time_limit(max((document.pages for document in documents), default=0))
    found, warnings, no_bookmarks = dict[int, Example](), [], []
    with executor(FileWork(partial(_read, root), (root,), 1, seconds=limit)) as work:
        results = work.map(documents)
        for done, document in enumerate(documents):
            progress("Reading documents", done / len(documents))
            if isinstance(result := next(results), Failure):
                warnings.append(f"{document.name}: left out, because {result.cause}.")
            elif isinstance(result, str):
                warnings.append(f"{printable(result)} It is left out.")
            elif result is None:
                no_bookmarks.append(document.name)
            else:
                found[document.index] = result
    if not found:
        cause = warnings[0] if warnings else "Give FinTOC's JSON files, or PDFs with bookmarks."
        raise InputError(f"{root}: has no titles to learn from. {cause}")
    if no_bookmarks:
        warnings.append(f"Left out, with no bookmarks: {listed(no_bookmarks)}.")
    return found, warnings


def generated_examples(count: int, progress: Progress) -> list[Example]:
    found: list[Example] = []
    with executor(FileWork(generated_example, (), 4)) as work:
        for result in work.map(range(count)):
            progress("Generating prospectuses", len(found) / count)
            if isinstance(result, Failure):
                raise InputError(f"A prospectus could not be generated, because {result.cause}.")
            found.append(result)
    return found


def _read(root: Path, document: LabelledPdf) -> Example | str | None:
    """Return the example, an error's message, or None if the PDF has no bookmarks."""
    path = root / os.fsdecode(document.file)
    try:
        if document.titles is not None:
            return example(path, document.titles)
        return example(path, marks) if (marks := bookmarks(path)) else None
    except InputError as error:
        return str(error)
