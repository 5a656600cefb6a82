"""What an index stores. These are a stored format: only append fields, each with a default."""

import msgspec

from templateleak_core.similarity.settings import Grouping

WORDS, BOXES, PICTURE, FIELD = KINDS = "words", "boxes", "picture", "field"
"""The kinds of evidence that a page can have."""


class PageRecord(msgspec.Struct, array_like=True, gc=False):
    """What was read from one page. Arrays are little-endian bytes."""

    name: str
    width: float
    height: float
    boxes: bytes
    """float64: each box's left, top, width and height, in the units of the page's size."""
    classes: list[str]
    box_texts: list[str | None]
    """Empty if no box has a text."""
    words: list[str]
    corners: bytes
    """uint16: each word's left, top, right and bottom, in 65,535ths of the page."""
    word_boxes: bytes
    """int32: the box that each word belongs to, counted within the page, or -1."""
    source: int
    turn: int
    """With `source`, as in `PageWords`."""
    thumbnails: bytes
    field: str
    """The value of the key field that is compared, such as the company."""
    text: str
    """In place of `words`, for a page that has only a text."""

    @property
    def kinds(self) -> set[str]:
        held = self.words or self.text, self.boxes, self.thumbnails, self.field
        return {kind for kind, evidence in zip(KINDS, held, strict=True) if evidence}


class TemplateRecord(msgspec.Struct, array_like=True):
    """What a template's editions are recognised by, as in `Profile`, and a picture of it."""

    issuer: str = ""
    is_form: bool = False
    title: str = ""
    page: int = 0
    words: bytes = b""
    picture: bytes = b""
    """A small JPEG of one of its pages."""


class Batch(msgspec.Struct):
    """One addition to an index. The first is the data set that it was made from."""

    name: str
    added: str
    pages: int
    """The number of its pages that could be compared."""
    new_pages: int
    new_templates: int
    not_compared: int
    digest: str
    """A hash of its pages' digests, so that it is not added twice."""


class Postings(msgspec.Struct, array_like=True):
    """Search keys in rising order, each with a page that has it. Both are int32."""

    kind: str
    keys: memoryview
    pages: memoryview


class Header(msgspec.Struct):
    grouping: Grouping
    tau: float | None
    """None for the signal's default, which may change as the signal improves."""
    salt: bytes
    """Empty unless the index is private."""
    batches: list[Batch] = []
    evidence_counts: dict[str, int] = {}
    """The number of pages that have each kind of evidence."""
    page_templates: list[int] = []
    """Each page's template, which is its place in `names` and the like, and never changes."""
    page_digests: bytes = b""
    """Eight bytes for each page: a hash of its record without its name."""
    names: list[str] = []
    notes: list[str] = []
    families: list[int] = []
    trained: list[bool] = []
    """Whether the template is in the training split of the data set that was indexed first."""
    postings: int = 0
    """The number of `Postings` records."""
    key_version: str = ""
    """If the keys are of another version than today's, they are made again from the pages."""
    reference: str = ""
    """The split that `trained` is about. If private, only a standard name is kept."""

    @property
    def is_private(self) -> bool:
        return bool(self.salt)
