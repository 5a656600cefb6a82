"""Run a function over many pages or their pictures, in worker processes, and note what fails."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby, islice
from typing import TypeVar

import numpy as np
from PIL import Image

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import Progress, silent
from templateleak_core._runtime.pool.executor import Executor, executor
from templateleak_core._runtime.pool.work import Failure, FileWork
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.fetching import fetch_pictures
from templateleak_core.datasets.opening import openers
from templateleak_core.datasets.page_source import NOT_FETCHED, Opener, PageSource, Unreadable

T = TypeVar("T")
PageFunction = Callable[[PageSource, Opener], T]
"""Takes a page, and a call that gives its picture."""
UNKNOWN_CAUSE = "its picture or file cannot be read"
_PAGES_PER_CHUNK, _MOST_FAILURES_IN_A_ROW = 100, 3


def failures(dataset: Dataset) -> dict[int, str]:
    """Return why each page could not be read, of those tried since the data set was loaded."""
    return kept_with(dataset, "failures", dict[int, str])


def failures_by_cause(dataset: Dataset, pages: Ints) -> dict[str, Ints]:
    """Group pages that could not be read by the cause."""
    found: dict[str, list[int]] = {}
    for page in pages.tolist():
        found.setdefault(failures(dataset).get(page, UNKNOWN_CAUSE), []).append(page)
    return {cause: np.array(rows, np.int64) for cause, rows in found.items()}


def map_pictures(
    dataset: Dataset,
    pages: Ints,
    size: int,
    describe: Callable[[Image.Image], T],
    progress: Progress = silent,
) -> Iterator[tuple[int, T | None]]:
    """Yield each page with `describe(picture)`, or with None if that goes in `failures`."""
    results = map_pages(dataset.page_sources(pages), size, partial(_describe, describe), progress)
    for page, result in zip(pages.tolist(), results, strict=True):
        if isinstance(result, Failure):
            failures(dataset)[page] = result.cause
        yield page, None if isinstance(result, Failure) else result


def map_pages(
    pages: Sequence[PageSource],
    size: int,
    function: PageFunction[T],
    progress: Progress = silent,
    *,
    slow: bool = False,
) -> Generator[T | Failure, None, None]:
    """Yield each page's result, in order. Pictures are at most `size` pixels on their long side.

    A page gives a `Failure` if its picture is unreadable, or if it crashes or hangs its process.
    A worker is sent many pages of one file together, unless they are `slow`. `progress` is told
    only of downloads from Hugging Face, which come first.
    """
    unfetched, failure = fetch_pictures(pages, progress), Failure(f"its picture {NOT_FETCHED}")
    ready = [page for page in pages if page not in unfetched] if unfetched else pages
    with closing(_map_in_workers(ready, size, function, slow)) as results:
        for page in pages:
            yield failure if page in unfetched else next(results)


def _map_in_workers(
    pages: Sequence[PageSource], size: int, function: PageFunction[T], slow: bool
) -> Generator[T | Failure, None, None]:
    if not pages:
        return
    chunks = []
    for _, file_pages in groupby(pages, lambda page: page.image or page.file):
        while chunk := list(islice(file_pages, 1 if slow else _PAGES_PER_CHUNK)):
            chunks.append(chunk)
    folders = pages[0].root, pages[0].image_root
    batch = 1 if slow else max(1, 16 * len(chunks) // len(pages))
    with executor(FileWork(partial(_run_chunk, size, function), folders, batch)) as work:
        for chunk, results in zip(chunks, work.map(chunks), strict=True):
            if not isinstance(results, Failure):
                yield from results
            else:
                yield from [results] if len(chunk) == 1 else _one_by_one(work, chunk, results)


def _one_by_one(
    work: Executor[list[PageSource], list[T | Failure]], pages: list[PageSource], failure: Failure
) -> Iterator[T | Failure]:
    """Try a failed chunk's pages singly, so that one bad page does not take the others with it."""
    in_a_row = 0
    for page in pages:
        # If the whole file hangs, each further page would cost the full time limit.
        found = next(work.map([[page]])) if in_a_row < _MOST_FAILURES_IN_A_ROW else failure
        in_a_row = in_a_row + 1 if isinstance(found, Failure) else 0
        yield found if isinstance(found, Failure) else found[0]


def _run_chunk(size: int, function: PageFunction[T], pages: list[PageSource]) -> list[T | Failure]:
    results: list[T | Failure] = []
    for page, opener in zip(pages, openers(pages, size), strict=True):
        try:
            results.append(function(page, opener))
        except Unreadable as error:
            results.append(Failure(f"its picture {error}"))
    return results


def _describe(describe: Callable[[Image.Image], T], page: PageSource, opener: Opener) -> T:
    return describe(opener())
