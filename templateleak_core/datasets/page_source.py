"""Where a page came from, and how its format gives its picture and its text layer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from templateleak_core._runtime.arrays import Floats

Opener = Callable[[], Image.Image | None]
"""A call that decodes one page's picture. It can run on any thread."""


@dataclass(frozen=True)
class PageSource:
    """Where a page came from: enough to open its picture without the `Dataset`."""

    root: Path
    file: str
    position: int
    image_root: Path
    image: str | None
    """The image's path relative to `image_root`, or None if the page has no image file."""
    wide: bool
    """Whether the page is wider than it is high."""


class TextLayer(NamedTuple):
    """The words that a PDF stores for one page."""

    texts: list[str]
    corners: Floats
    """Each word's left, top, right and bottom, in fractions of the page as displayed."""
    turn: int
    """The rotation of most of the text, in quarter turns clockwise."""
    may_be_scan: bool
    """Whether the page may be a scan: it has large pictures, or enough shapes to be drawn text."""


@dataclass(frozen=True)
class PageReader:
    """How a format's pages are opened. It can be sent to a worker process."""

    image: Callable[[PageSource, int], Image.Image | None]
    """Returns a page's picture, at most this many pixels on its long side, or None."""
    images: Callable[[Sequence[PageSource], int], Iterator[Opener]] | None = None
    """Opens many pages of one file, in order, if that is quicker than one at a time."""
    is_pdf: bool = False
    """Whether the files are PDFs, whose pages are rendered and so have no size in pixels."""
    holds_images: Callable[[Path, str], bool] | None = None
    """Says whether one of the data set's files has its pages' pictures inside it."""
    text_layer: Callable[[PageSource], TextLayer | None] | None = None
    """Returns a page's words as its file holds them. They may not be what the page shows."""
    title_files: Callable[[Sequence[str]], dict[str, str]] | None = None
    """Given the data set's files, returns the file that lists each PDF's true titles."""

    def openers(self, pages: Iterable[PageSource], size: int) -> Iterator[Opener]:
        """Yield an `Opener` for each page. A file's pages must be together, in the file's order."""
        for _, file_pages in groupby(pages, lambda page: page.file):
            if self.images:
                yield from self.images(list(file_pages), size)
            else:
                yield from (partial(self.image, page, size) for page in file_pages)
