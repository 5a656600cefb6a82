"""Read every page's picture or words through the executor."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import TypeVar

import numpy as np
from PIL import Image

from templateleak_core.dataset import Dataset
from templateleak_core.execution.executor import executor
from templateleak_core.execution.task import Failure, Task
from templateleak_core.formats.base import PageSource
from templateleak_core.formats.registry import openers, page_sources

T = TypeVar("T")
_PAGES_AT_ONCE = 100


def described_pictures(
    dataset: Dataset, size: int, describe: Callable[[Image.Image], T]
) -> Iterator[T | Failure | None]:
    """None for a page with no picture."""
    pages = page_sources(dataset, np.arange(len(dataset)))
    return each_page(pages, partial(_describe, dataset.format, size, describe))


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
    with executor(Task(function, folders, batch)) as work:
        for piece, found in zip(pieces, work.map(pieces), strict=True):
            yield from [found] * len(piece) if isinstance(found, Failure) else found


def _describe(
    format: str, size: int, describe: Callable[[Image.Image], T], pages: list[PageSource]
) -> list[T | None]:
    return [describe(image) if (image := call()) else None for call in openers(format, pages, size)]
