"""Documents whose titles are known, read as examples in processes of their own."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import listed, printable
from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import Failure, FileWork
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset, Title
from templateleak_core.titles.examples import Example, example, generated_example
from templateleak_core.titles.outlines import seconds_for
from templateleak_core.titles.truth import bookmarks, listed_titles


class Labelled(msgspec.Struct, frozen=True):
    index: int
    """Among the data set's files."""
    file: bytes
    """Bytes, since a file's name need not be valid Unicode."""
    pages: int
    titles: list[Title] | None
    """None where its bookmarks are to be read."""

    @property
    def name(self) -> str:
        return self.file.decode(errors="replace")


def labelled(dataset: Dataset, files: Iterable[int] | None = None) -> list[Labelled]:
    """Of these files, those with a list of titles. In a format that has no lists, all of them."""
    if not dataset.is_pdf:
        raise InputError(f"{dataset.root}: holds no PDFs, and titles are found in those alone.")
    known, counts = listed_titles(dataset), np.diff(dataset.file_starts).tolist()
    return [
        Labelled(k, os.fsencode(dataset.files[k]), counts[k], known.get(k))
        for k in (range(len(counts)) if files is None else files)
        if k in known or not dataset.page_reader.title_files
    ]


def read_examples(
    root: Path, documents: Sequence[Labelled], progress: Progress
) -> tuple[dict[int, Example], list[str]]:
    """By their index, with warnings for those that are left out."""
    limit = 3 * seconds_for(max((own.pages for own in documents), default=0))
    found, warnings, unmarked = dict[int, Example](), [], []
    with executor(FileWork(partial(_read, root), (root,), 1, seconds=limit)) as work:
        results = work.map(documents)
        for done, own in enumerate(documents):
            progress("Reading documents", done / len(documents))
            if isinstance(result := next(results), Failure):
                warnings.append(f"{own.name}: left out, because {result.cause}.")
            elif isinstance(result, str):
                warnings.append(f"{printable(result)} It is left out.")
            elif result is None:
                unmarked.append(own.name)
            else:
                found[own.index] = result
    if not found:
        cause = warnings[0] if warnings else "Give FinTOC's JSON files, or PDFs with bookmarks."
        raise InputError(f"{root}: has no titles to learn from. {cause}")
    if unmarked:
        warnings.append(f"Left out, with no bookmarks: {listed(unmarked, len(unmarked))}.")
    return found, warnings


def generated_examples(count: int, progress: Progress) -> list[Example]:
    found: list[Example] = []
    with executor(FileWork(generated_example, (), 4)) as work:
        for own in work.map(range(count)):
            progress("Generating prospectuses", len(found) / count)
            if isinstance(own, Failure):
                raise InputError(f"A prospectus could not be generated, because {own.cause}.")
            found.append(own)
    return found


def _read(root: Path, document: Labelled) -> Example | str | None:
    path = root / os.fsdecode(document.file)
    try:
        if document.titles is not None:
            return example(path, document.titles)
        return example(path, marks) if (marks := bookmarks(path)) else None
    except InputError as error:
        return str(error)
