"""What a format provides, and what its reader hands to the shared loading steps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core.datasets.exporting.carry import write_page_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.images import IMAGE_FILES
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.page_source import PageReader

DOCUMENT_KEYS = ("document_id", "doc_id", "document", "doc_name")
"""Keys or columns that state a page's document, in order of preference."""

COMMONFORMS_CLASSES = {"0": "Text", "1": "CheckBox", "2": "Signature"}


Writer = Callable[[Export], None]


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
class Format:
    """A data set format. Files are POSIX paths relative to the data set's root."""

    name: str
    title: str
    select: Callable[[Path, Sequence[str]], list[str]]
    """Pick this format's files from all files; none means that the data set is in another."""
    read: Callable[[Path, Sequence[str], Findings], Iterable[Reading]]
    """Read the selected files in order. A file that yields nothing must leave a warning."""
    write: Writer = write_page_files
    """Write a data set of this format with new splits. The default moves each page's files."""
    page_reader: PageReader = IMAGE_FILES
    convert: Writer | None = None
    """Write the boxes of any data set in this format, if `split --format` is to offer it."""
    read_changed: Callable[[Path, Sequence[str], Findings], Iterable[Reading]] | None = None
    """Like `read`, but takes what has not changed since the last call from the cache."""
    paper_signal: str = "layout"
    """The name of the signal that the papers use for this format."""
    annotated: bool = True
    """False for the format that remains when no annotations are recognised."""
    needs_validation_split: bool = False
    """Whether the format's usual trainer cannot run without a validation split."""


def encode_ids(ids: pa.Array) -> tuple[Ints, list[str]]:
    """Number the distinct ids: each one's index (-1 for null), and the ids as text."""
    encoded = ids.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int32)
    return codes, encoded.dictionary.cast(pa.string()).to_pylist()
