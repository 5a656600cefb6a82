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
"""Decodes one picture, on any thread."""


@dataclass(frozen=True)
class PageSource:
    """Where a page came from: enough to find its picture."""

    root: Path
    file: str
    position: int
    image_root: Path
    image: str | None
    """Its image's path in `image_root`, if that is a file of its own."""
    wide: bool
    """Whether the page is wider than it is high."""


class TextLayer(NamedTuple):
    """The words that a file holds for a page, beside its picture."""

    texts: list[str]
    corners: Floats
    """(words, 4): left, top, right and bottom, in fractions of the page as displayed."""
    turn: int
    """Quarter turns clockwise by which most of the text lies on the page."""
    over_picture: bool
    """Whether the page may be a scan: it has large pictures, or shapes enough to be lettering."""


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
        for _, together in groupby(pages, lambda page: page.file):
            if self.images:
                yield from self.images(list(together), size)
            else:
                yield from (partial(self.image, page, size) for page in together)
