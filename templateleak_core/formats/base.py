"""What a format provides, and what its reader hands to the shared loading steps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image

from templateleak_core.arrays import Flags, Floats, Ints
from templateleak_core.dataset import Findings

DOCUMENT_KEYS = ("document_id", "doc_id", "document", "doc_name")
"""Keys or columns that state a page's document, in order of preference."""

COMMONFORMS_CLASSES = {"0": "Text", "1": "CheckBox", "2": "Signature"}

Opener = Callable[[], Image.Image | None]
"""Decodes one picture, on any thread."""


class Sizing(Enum):
    """Where a format's page sizes come from."""

    STATED = auto()
    """It states them, so a missing one is a repair."""
    IMAGE = auto()
    """Its boxes are in the pixels of an image that has to be measured."""
    FRACTIONS = auto()
    """Its boxes are fractions of the page, so any size will do."""
    WORDS = auto()
    """Its boxes are in pixels or on LayoutLM's grid, and it does not say which."""


@dataclass
class Reading:
    """One file's or folder's pages and boxes, before any repair. Unreadable numbers are NaN."""

    file: str
    names: pa.Array
    """Page names, as strings; null where a page is unusable."""
    ids: pa.Array
    """What predictions call each page, as strings; null where the file gives no id."""
    sizes: Floats
    """(pages, 2): width and height."""
    documents: pa.Array
    """Stated document ids, as strings; null where none is stated."""
    box_pages: Ints
    """Each box's row in `names`, or -1 if its page is unknown."""
    xywh: Floats
    box_classes: Ints
    """Each box's index in `class_ids`, or -1 if it has no class."""
    class_ids: list[str]
    class_names: dict[str, str]
    """The names that the file declares, by class id."""
    name_box: Callable[[int], str]
    """How a user finds a box in the file, for warnings."""
    digest: str | None = None
    """Set where the file is itself one document: a hash of its bytes."""
    crowd: Flags | None = None
    """COCO's `iscrowd`, where the format has it."""
    texts: pa.Array | None = None
    """Each box's text."""
    words: pa.Array | None = None
    """As `Boxes.words`."""
    fields: dict[str, pa.Array] = field(default_factory=dict)
    """Key fields and metadata: a string for each page."""
    splits: pa.Array | None = None
    """Each page's stated split; null where its file's path has to give one."""
    sizing: Sizing = Sizing.STATED
    corners_possible: bool = False
    """The format does not settle whether a box ends in its size or its far corner."""
    image_names: list[str | None] | None = None
    """What else each page's image may be called, besides the page's name."""
    named_by_image: bool = False
    """The names are stems or guesses, to be replaced by those of the images that are found."""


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
class Format:
    """A data set format. Files are POSIX paths relative to the data set's root."""

    name: str
    title: str
    select: Callable[[Path, Sequence[str]], list[str]]
    """Pick this format's files from all files; none means that the data set is in another."""
    read: Callable[[Path, Sequence[str], Findings], Iterable[Reading]]
    """Read the selected files in order. A file that yields nothing must leave a warning."""
    image: Callable[[PageSource, int], Image.Image | None]
    """A page's picture, at most this many pixels on its long side, or None if it has none."""
    images: Callable[[Sequence[PageSource], int], Iterator[Opener]] | None = None
    """The same for many pages of one file, in order, if that is quicker than one at a time."""
    rendered: bool = False
    """Whether pictures are drawn to order, and so have no size of their own."""
    holds_images: Callable[[Path, str], bool] | None = None
    """Whether one of its files has its pages' pictures inside it."""
    text_layer: Callable[[PageSource], TextLayer | None] | None = None
    """A page's words as its file holds them. They may not be what the page shows."""
    read_changed: Callable[[Path, Sequence[str], Findings], Iterable[Reading]] | None = None
    """As `read`, but what has not changed since the last call comes from the cache."""
    title_files: Callable[[Sequence[str]], dict[str, str]] | None = None
    """From the selected files, each PDF's list of its true titles."""
    signal: str = "layout"
    """The signal that the papers use for it."""
    annotated: bool = True
    """If not, it is what remains when no annotations are recognised."""


def encode_ids(ids: pa.Array) -> tuple[Ints, list[str]]:
    """Number the distinct ids: each one's index (-1 for null), and the ids as text."""
    encoded = ids.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int32)
    return codes, encoded.dictionary.cast(pa.string()).to_pylist()
