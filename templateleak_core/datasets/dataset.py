"""A loaded data set: columns of pages and boxes, and a record of what loading found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray
from PIL import Image

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import InputError, printable
from templateleak_core._runtime.notebook import ShownInNotebook
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.given_rows import GivenRows
from templateleak_core.datasets.opening import open_page
from templateleak_core.datasets.page_source import PageSource

UNASSIGNED = "unassigned"
"""The split of a page that neither its path nor a splits file assigns to one."""

WORDS_TYPE = pa.list_(pa.struct([("text", pa.string()), ("place", pa.list_(pa.float32()))]))
"""The Arrow type of a box's words. `place` is left, top, right, bottom in fractions of the box."""


@dataclass(frozen=True)
class Part:
    """The share of a data set that is in one format."""

    format: str
    sources: tuple[str, ...]
    """The files that the format was given to read."""
    start: int
    end: int
    """Its pages are those of `Dataset.files[start:end]`."""
    class_ids: dict[str, dict[str, int]]
    """As `Dataset.class_ids`, for this format's files alone."""
    unlabelled: bool
    """Whether these are bare pages, in a data set that has annotations for others."""


@dataclass(frozen=True)
class Origin:
    """How a data set was loaded, so that it can be loaded again or written out."""

    path: str = ""
    """A folder, a file, an archive or a Hugging Face id."""
    whole: bool = True
    """Whether every file in the root folder belongs to the data set."""
    files: tuple[str, ...] = ()
    """Its annotations, PDFs and OCR files, relative to the root folder."""
    splits: str | None = None
    split_names: dict[str, str] = field(default_factory=dict)
    document_pattern: str | None = None
    images: str | None = None
    read_all: bool = False
    """Whether every picture is to be read, even if that takes hours or a download."""


class Title(msgspec.Struct, frozen=True, array_like=True):
    """A heading in a PDF."""

    text: str
    page: int
    """The page number, counting from 1."""
    depth: int = 1
    box: tuple[float, float, float, float] | None = None
    """Left, top, width and height, in fractions of the page, if it is known."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """Every box, grouped by page: page i has the rows `offsets[i]:offsets[i + 1]`.

    `xywh` is (left, top, width, height) on the page as displayed, in the units of the page's size.
    `classes` indexes `Dataset.classes`.
    """

    offsets: Ints
    xywh: Floats
    classes: Ints
    crowd: Flags
    """COCO's `iscrowd`: a region of many objects, which scoring neither expects nor penalises."""
    clipped: Ints
    """The rows that were cut at the page's edge."""
    unclipped: Floats
    """The `xywh` of the `clipped` rows as the file gave it, which is what COCO's scorer reads."""
    texts: pa.Array | None = None
    """Each box's text, or null. None if no box has a text."""
    words: pa.Array | None = None
    """Each box's words as `WORDS_TYPE`. None unless the format gives each word a position."""

    def rows(self, page: int) -> slice:
        return slice(self.offsets[page], self.offsets[page + 1])


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(ShownInNotebook):
    """Pages and boxes, as `load` returns them. Pages are referred to by row number throughout.

    `page_table` has the columns `name`, `id` (as text; may be missing), `width`, `height`,
    `document` (a row of `document_table`), `file` (an index into `files`), `position` (the
    page's place in that file, from 0), `image` (an index into `images`, or -1), `frame` (its
    place in that image, from 0), `pictured` and `labelled` (see `pictured_pages` and
    `labelled_pages`), and `copy` (a number that pages share if their files are equal and in
    several splits, or -1).

    `document_table` has `name`, `split` (an index into `splits`) and `identity`. A document that
    lies in two splits has a row for each part, and the parts have the same identity.
    """

    root: Path
    format: str
    """The name of the format. Of several, it is the first in `parts`."""
    fingerprint: str
    """The key of everything that is cached about the data set."""
    files: tuple[str, ...]
    splits: tuple[str, ...]
    classes: tuple[str, ...]
    class_ids: dict[str, dict[str, int]]
    """For each split, the class that each id stands for in that split's files."""
    page_table: pd.DataFrame
    document_table: pd.DataFrame
    boxes: Boxes
    findings: Findings
    image_root: Path = Path()
    images: tuple[str, ...] = ()
    fields: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Key fields and metadata, with a row for each page."""
    parts: tuple[Part, ...] = ()
    page_words: pa.Array | None = None
    """Each page's words from an OCR file, or null: `WORDS_TYPE`, in fractions of the page."""
    page_texts: pa.Array | None = None
    """Each page's text from a table that does not say where the words lie, or null."""
    side_files: dict[str, int] = field(default_factory=dict)
    """Each file of labels or OCR that goes with one picture or PDF, and the first page of that."""
    files_stamp: str = ""
    """Changes when the files do, but not with the version of TemplateLeak. Jobs store it."""
    origin: Origin = field(default_factory=Origin)
    cached: bool = False
    """Whether results computed from the pages, such as OCR, use the workspace's cache."""
    format_title: str = ""
    """The format's name as users read it, such as "COCO JSON"."""
    paper_signal: str = "layout"
    """The name of the signal that the papers use for this format."""
    is_for_extraction: bool = False
    """Whether the format is made for extraction, even where its boxes do not list their words."""
    title_files: dict[str, str] | None = None
    """The file that lists each PDF's true titles, in a format that has such files."""
    read_words: Callable[["Dataset", int], pd.DataFrame] | None = None
    """Implements `words`. Loading supplies it, so that this module need not import OCR."""
    given_rows: GivenRows | None = None
    """Set if the pages come from tables in memory."""
    given_values: dict[str, np.ndarray] = field(default_factory=dict)
    """The `embeddings` or the `templates` that stand in for a signal, with a row for each page.

    `templates` are numbers, and come with the `labels` that those stand for.
    """

    def __len__(self) -> int:
        return len(self.page_table)

    def __repr__(self) -> str:
        return f"<Dataset {self.root.name!r}: {self.format}, {len(self):,} pages in {self.splits}>"

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was repaired, rejected or doubtful, one sentence each."""
        return tuple(self.findings.warnings)

    def summary(self) -> pd.DataFrame:
        """Count the documents, pages, annotated pages and boxes, with one row per split."""
        count = len(self.splits)
        columns = {
            "documents": np.bincount(self.document_table["split"], minlength=count),
            "pages": np.bincount(self.page_splits, minlength=count),
            "annotated_pages": np.bincount(self.page_splits[self.box_counts > 0], minlength=count),
            "boxes": np.bincount(self.page_splits, self.box_counts, count).astype(np.int64),
        }
        return pd.DataFrame(columns, index=pd.Index(self.splits, name="split"))

    def pages(self) -> pd.DataFrame:
        """List the pages, in the order that `embeddings` and `templates` have to follow.

        Returns
        -------
        pandas.DataFrame
            A row for each page: `page`, `document` and `split`. The pages of a table in memory
            keep its order.

        Examples
        --------
        >>> from templateleak_core import load
        >>> load("invoices").pages()["page"].tolist()[:2]
        ['acme-1.png', 'acme-2.png']
        """
        return pd.DataFrame(self.page_columns(np.arange(len(self))))

    def left_out(self) -> pd.DataFrame:
        """List the files that were not read. Every other file of the data set was.

        Returns
        -------
        pandas.DataFrame
            A row for each file: `file`, `reason`, and `unread_pages`, which is true if the file
            holds pages, or may. Those count as not compared.

        Examples
        --------
        >>> from templateleak_core import load
        >>> load("invoices").left_out()["file"].tolist()
        []
        """
        reasons, unread = self.findings.left_out, self.findings.unread
        files = sorted(reasons, key=lambda file: (file not in unread, file))
        columns = {
            "file": pd.Series(map(printable, files), dtype="str"),
            "reason": pd.Series((printable(reasons[file]) for file in files), dtype="str"),
            "unread_pages": pd.Series((file in unread for file in files), dtype=bool),
        }
        return pd.DataFrame(columns)

    def words(self, page: int | str) -> pd.DataFrame:
        """Return a page's words, from its annotations, its text layer or OCR.

        Parameters
        ----------
        page : int or str
            The page's row number, or its name.

        Returns
        -------
        pandas.DataFrame
            A row for each word: `text`, and `left`, `top`, `right` and `bottom` in fractions of
            the page as displayed. Those are NaN for a page that has only a text.

        Examples
        --------
        >>> from templateleak_core import load
        >>> load("invoices").words("acme-1.png")["text"].tolist()[:2]
        ['acme', 'invoice']
        """
        names = self.page_table["name"]
        rows = np.flatnonzero(names == page if isinstance(page, str) else names.index == page)
        if len(rows) != 1:
            cause = "several pages have that name, so give a row" if len(rows) else "no such page"
            raise InputError(f"{page}: {cause}.")
        assert self.read_words is not None
        return self.read_words(self, int(rows[0]))

    @cached_property
    def page_documents(self) -> Ints:
        """Each page's row in `document_table`."""
        return self.page_table["document"].to_numpy(np.int64)

    @cached_property
    def page_splits(self) -> Ints:
        """Each page's index in `splits`."""
        return self.document_table["split"].to_numpy(np.int64)[self.page_documents]

    @cached_property
    def page_sizes(self) -> Floats:
        """Each page's width and height, with shape (pages, 2)."""
        return np.ascontiguousarray(self.page_table[["width", "height"]].to_numpy(np.float64))

    @property
    def has_boxes(self) -> bool:
        return bool(len(self.boxes.classes))

    @cached_property
    def page_files(self) -> Ints:
        """Each page's index in `files`."""
        return self.page_table["file"].to_numpy(np.int64)

    @cached_property
    def file_starts(self) -> Ints:
        """File i holds the pages `file_starts[i]:file_starts[i + 1]`."""
        return np.searchsorted(self.page_files, np.arange(len(self.files) + 1))

    @cached_property
    def box_counts(self) -> Ints:
        return np.diff(self.boxes.offsets)

    @cached_property
    def class_counts(self) -> pd.DataFrame:
        """The number of boxes, with one row per class and one column per split."""
        shape = len(self.classes), len(self.splits)
        cells = np.repeat(self.page_splits * shape[0], self.box_counts)
        cells += self.boxes.classes
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape[::-1]).T
        return pd.DataFrame(counts, pd.Index(self.classes, name="class"), list(self.splits))

    @cached_property
    def shared_documents(self) -> pd.DataFrame:
        """The parts of documents that lie in more than one split: identity, name, split, pages."""
        table = self.document_table
        parts = table[table["identity"].duplicated(keep=False)].sort_values(["identity", "split"])
        pages = np.bincount(self.page_documents, minlength=len(table))[parts.index]
        return parts.assign(split=[self.splits[split] for split in parts["split"]], pages=pages)

    @cached_property
    def pictured_pages(self) -> Flags:
        """Whether each page has a picture, though that may turn out to be damaged."""
        return self.page_table["pictured"].to_numpy(bool)

    @property
    def has_pictures(self) -> bool:
        return bool(self.pictured_pages.any())

    @cached_property
    def labelled_pages(self) -> Flags:
        """False for pages that nobody has labelled, beside others. No model is scored on those."""
        return self.page_table["labelled"].to_numpy(bool)

    @cached_property
    def pdf_files(self) -> Flags:
        """Whether each of `files` is a PDF, and so one document."""
        return np.array([file.lower().endswith(".pdf") for file in self.files], bool)

    @cached_property
    def pdf_pages(self) -> Flags:
        return self.pdf_files[self.page_files]

    @property
    def has_pdfs(self) -> bool:
        return bool(self.pdf_files.any())

    def page_sources(self, pages: Ints) -> list[PageSource]:
        """Say where each of these pages is, so that another thread or process can open it."""
        rows = self.page_table.iloc[pages]
        keys = "file", "position", "image", "frame", "width", "height"
        columns = (rows[key].tolist() for key in keys)
        return [
            PageSource(
                self.root,
                self.files[file],
                position,
                self.image_root,
                self.images[image] if image >= 0 else None,
                width > height,
                frame,
            )
            for file, position, image, frame, width, height in zip(*columns, strict=True)
        ]

    def page_image(self, page: int, size: int) -> Image.Image | None:
        """Return a page's picture, at most `size` pixels on its long side, or None."""
        if not self.pictured_pages[page]:
            return None
        return open_page(self.page_sources(np.array([page]))[0], size)

    def split_pages(self, split: str) -> Ints:
        return np.flatnonzero(self.page_splits == self.splits.index(split))

    def page_columns(self, pages: Ints) -> dict[str, ExtensionArray]:
        """Return the columns that name these pages in a table: `page`, `document` and `split`."""
        return {
            "page": self.page_table["name"].array.take(pages),
            "document": self.document_table["name"].array.take(self.page_documents[pages]),
            "split": pd.array(self.splits, "str").take(self.page_splits[pages]),
        }

    def page_name(self, page: int) -> str:
        return str(self.page_table["name"].iloc[page])

    def split_name(self, page: int) -> str:
        return self.splits[int(self.page_splits[page])]

    def page_boxes(self, page: int) -> Floats:
        """Return one page's boxes as (left, top, width, height), in fractions of the page."""
        size: Floats = np.tile(self.page_sizes[page], 2)
        return self.boxes.xywh[self.boxes.rows(page)] / size
