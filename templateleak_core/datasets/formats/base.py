"""The two types of a format: `Format` describes it, and `Reading` is what its reader yields."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core.datasets.exporting.copying import write_page_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.findings import Findings

DOCUMENT_KEYS = ("document_id", "doc_id", "document", "doc_name")
"""Keys or columns that state a page's document, in order of preference."""

CLASS_FIELD = "class"
"""The field that holds a whole page's class, in a data set for classification."""

COMMONFORMS_CLASSES = {"0": "Text", "1": "CheckBox", "2": "Signature"}
"""The CommonForms data set's class names, by class id."""


class Sizing(Enum):
    """Where a format's page sizes come from."""

    STATED = auto()
    """The files state them. A missing size is measured or guessed, with a warning."""
    IMAGE = auto()
    """Boxes are in pixels, and the page's image has to be measured."""
    FRACTIONS = auto()
    """Boxes are in fractions of the page, so any size will do."""
    WORDS = auto()
    """Word boxes are in pixels or on LayoutLM's grid of 1,000, and loading works out which."""


@dataclass
class Reading:
    """The pages and boxes of one file or folder, as columns, before loading repairs them.

    A number that cannot be read is NaN. Most readers make this with `builder.Builder`.
    """

    file: str
    """The file or folder that was read. Its path gives the split, unless `splits` does."""
    names: pa.Array
    """Page names, as strings; null where a page is unusable."""
    ids: pa.Array
    """What predictions call each page, as strings; null where the file gives no id."""
    sizes: Floats
    """Each page's width and height, with shape (pages, 2)."""
    documents: pa.Array
    """Stated document ids, as strings; null where none is stated."""
    box_pages: Ints
    """Each box's row in `names`, or -1 if its page is unknown."""
    xywh: Floats
    """Each box's left, top, width and height, in the units that `sizing` implies."""
    box_classes: Ints
    """Each box's index in `class_ids`, or -1 if it has no class."""
    class_ids: list[str]
    class_names: dict[str, str]
    """The names that the file declares, by class id."""
    name_box: Callable[[int], str]
    """Given a box's row, returns what a warning calls it, such as `line 7`."""
    digest: str | None = None
    """A hash of the file's bytes, if the file is itself one document, as a PDF is."""
    crowd: Flags | None = None
    """COCO's `iscrowd`, where the format has it."""
    texts: pa.Array | None = None
    """Each box's text."""
    words: pa.Array | None = None
    """Each box's words with their positions, as `dataset.WORDS_TYPE`."""
    fields: dict[str, pa.Array] = field(default_factory=dict)
    """Key fields and metadata: a string for each page."""
    splits: pa.Array | None = None
    """Each page's stated split; null where its file's path has to give one."""
    sizing: Sizing = Sizing.STATED
    may_be_corners: bool = False
    """Whether `xywh` may really hold left, top, right, bottom. Loading then tries both."""
    image_names: list[str | None] | None = None
    """For each page, another name or path under which its image may be found."""
    named_by_image: bool = False
    """Whether `names` are only guesses, to be replaced by the names of the images found."""
    typed_classes: bool = False
    """Whether classes were typed for each box, and not picked from a list that the file holds."""
    numbers_pages: bool = True
    """False if a number in a name is known not to be a page number, as in a made-up name."""
    documents_are_ids: bool = True
    """False if `documents` are only file names, which may recur in another split by chance."""
    frames: Ints | None = None
    """Each page's place in its TIFF. Loading adds a page for each later frame."""
    holds_pictures: bool = False
    """Whether `file` has the pages' pictures inside it."""
    labelled: Flags | bool = True
    """False for pages whose labels are withheld, or were never made."""
    page_words: dict[int, pa.Array] = field(default_factory=dict)
    """By page, the words of its OCR, from `builder.word_list`."""
    page_texts: pa.Array | None = None
    """Each page's whole text, in a table that does not say where the words lie."""
    side_files: dict[str, int] = field(default_factory=dict)
    """Files that go wherever one picture or PDF goes, each with the first page of that."""


class Signature(NamedTuple):
    """Marks a JSON or XML file as one format's, so that no other takes it for a damaged file."""

    suffixes: tuple[str, ...]
    fits: Callable[[str], object]
    """Given the start of the file's text."""


def holding(*alternatives: str) -> Callable[[str], bool]:
    """Return a test of whether a text holds all the space-separated parts of an alternative."""
    parts = [alternative.split() for alternative in alternatives]
    return lambda text: any(all(part in text for part in wanted) for wanted in parts)


Reader = Callable[[Path, Sequence[str], Findings], Iterable[Reading]]
"""Takes the data set's root, the selected files, and the `Findings` to add warnings to."""
Writer = Callable[[Export], None]


@dataclass(frozen=True)
class Format:
    """A data set format. Files are POSIX paths relative to the data set's root."""

    name: str
    """The short name in `Dataset.format` and the JSON output, such as "coco"."""
    title: str
    """The name that users read, such as "COCO JSON"."""
    select: Callable[[Path, Sequence[str]], list[str]] | None
    """Given the root and the files that are still free, return this format's files, if any.

    None for bare PDFs, pictures and OCR, which loading hands over after all annotations are read.
    """
    read: Reader
    """Read the selected files in order. Warn of a file that is skipped, or raise `InputError`."""
    write: Writer = write_page_files
    """Write a data set of this format with new splits. The default moves each page's files."""
    signature: Signature | None = None
    convert: Writer | None = None
    """Write the boxes of any data set in this format, if `split --format` is to offer it."""
    read_cached: Reader | None = None
    """Replaces `read` when the cache is on, for a format that caches each file's result."""
    paper_signal: str = "layout"
    """The name of the signal that the papers use for this format."""
    selects_pictures: bool = False
    """Whether `select` is offered image files too. Most formats name their pages' images."""
    is_last_resort: bool = False
    """Whether the format is read only where there are no other pages, which it would repeat."""
    is_for_extraction: bool = False
    """Whether boxes are labelled values, which an extractor is to find among all the words."""
    keeps_documents_whole: bool = False
    """Whether `write` can drop a document, but not some of its pages."""
    title_files: Callable[[Sequence[str]], dict[str, str]] | None = None
    """Given the selected files, returns the file that lists each PDF's true titles."""
    needs_validation_split: bool = False
    """Whether the format's usual trainer cannot run without a validation split."""

    @property
    def annotated(self) -> bool:
        return self.select is not None


def encode_ids(ids: pa.Array) -> tuple[Ints, list[str]]:
    """Return each id's index among the distinct ids (-1 for null), and those ids as text."""
    encoded = ids.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int32)
    return codes, encoded.dictionary.cast(pa.string()).to_pylist()
