"""Read every page's picture or words through the executor."""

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
_PAGES_AT_ONCE = 100


def described_pictures(
    dataset: Dataset, size: int, describe: Callable[[Image.Image], T]
) -> Iterator[T | Failure | None]:
    """None for a page with no picture."""
    pages = dataset.page_sources(np.arange(len(dataset)))
    return each_page(pages, partial(_describe, dataset.page_reader, size, describe))


def each_page(
    pages: Sequence[PageSource],
    function: Callable[[list[PageSource]], list[T]],
    *,
    slow: bool = False,
) -> Generator[T | Failure, None, None]:
    """A file's pages go together, and fail together. `slow` work goes a page at a time."""
    if not pages:
        return
    pieces = []
    for _, together in groupby(pages, lambda page: page.image or page.file):
        while piece := list(islice(together, 1 if slow else _PAGES_AT_ONCE)):
            pieces.append(piece)
    folders = pages[0].root, pages[0].image_root
    batch = 1 if slow else max(1, 16 * len(pieces) // len(pages))
    with executor(FileWork(function, folders, batch)) as work:
        for piece, found in zip(pieces, work.map(pieces), strict=True):
            yield from [found] * len(piece) if isinstance(found, Failure) else found


def _describe(
    reader: PageReader, size: int, describe: Callable[[Image.Image], T], pages: list[PageSource]
) -> list[T | None]:
    return [describe(image) if (image := call()) else None for call in reader.openers(pages, size)]
