"""Where a page came from, and what opening it can give: a picture, a text layer or a failure."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from templateleak_core._runtime.arrays import Floats

Opener = Callable[[], Image.Image]
"""A call that decodes one page's picture, or raises `Unreadable`. It can run on any thread."""
NOT_FETCHED = "could not be fetched from Hugging Face"
"""The message of an `Unreadable` for a picture that is still on the hub."""


class Unreadable(Exception):
    """A picture cannot be opened. The message can follow "it" or "its picture": "is missing"."""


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
    frame: int = 0
    """Which page of its image file this is, from 0. Only a TIFF has more than one."""

    @property
    def is_pdf(self) -> bool:
        return self.file.lower().endswith(".pdf")


class TextLayer(NamedTuple):
    """The words that a PDF stores for one page."""

    texts: list[str]
    corners: Floats
    """Each word's left, top, right and bottom, in fractions of the page as displayed."""
    turn: int
    """The rotation of most of the text, in quarter turns clockwise."""
    may_be_scan: bool
    """Whether the page may be a scan: it has large pictures, or enough shapes to be drawn text."""
