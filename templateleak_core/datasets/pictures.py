"""Run a function over many pages or their pictures, in worker processes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import TypeVar

import numpy as np
from PIL import Image

from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import Failure, FileWork
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.page_source import PageReader, PageSource

T = TypeVar("T")
_PAGES_PER_CHUNK = 100


def map_pictures(
    dataset: Dataset, size: int, describe: Callable[[Image.Image], T]
) -> Iterator[T | Failure | None]:
    """Yield `describe(picture)` for every page, or None for a page that has no picture."""
    pages = dataset.page_sources(np.arange(len(dataset)))
    return map_pages(pages, partial(_describe, dataset.page_reader, size, describe))


def map_pages(
    pages: Sequence[PageSource],
    function: Callable[[list[PageSource]], list[T]],
    *,
    slow: bool = False,
) -> Generator[T | Failure, None, None]:
    """Yield one result per page, in order. `function` is given a chunk of one file's pages.

    If a chunk fails, each of its pages gets the `Failure`. With `slow`, a chunk is one page.
    """
    if not pages:
        return
    chunks = []
    for _, file_pages in groupby(pages, lambda page: page.image or page.file):
        while chunk := list(islice(file_pages, 1 if slow else _PAGES_PER_CHUNK)):
            chunks.append(chunk)
    folders = pages[0].root, pages[0].image_root
    batch = 1 if slow else max(1, 16 * len(chunks) // len(pages))
    with executor(FileWork(function, folders, batch)) as work:
        for chunk, results in zip(chunks, work.map(chunks), strict=True):
            yield from [results] * len(chunk) if isinstance(results, Failure) else results


def _describe(
    reader: PageReader, size: int, describe: Callable[[Image.Image], T], pages: list[PageSource]
) -> list[T | None]:
    return [describe(image) if (image := call()) else None for call in reader.openers(pages, size)]
