"""Choose a data set's PDFs whose titles are known, and read them as examples in child processes."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.messages import InputError, Progress, listed, printable
from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import Failure, FileWork
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.titles.examples import Example, example, generated_example
from templateleak_core.titles.outlines import time_limit
from templateleak_core.titles.truth import bookmarks, listed_titles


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
    if not dataset.is_pdf:
        raise InputError(f"{dataset.root}: holds no PDFs, and titles can be found only in PDFs.")
    known, counts = listed_titles(dataset), np.diff(dataset.file_starts).tolist()
    return [
        LabelledPdf(k, os.fsencode(dataset.files[k]), counts[k], known.get(k))
        for k in (range(len(counts)) if files is None else files)
        if k in known or not dataset.page_reader.title_files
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
