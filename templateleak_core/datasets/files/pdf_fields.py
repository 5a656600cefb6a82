"""Read the form fields of one PDF. Worker processes run this, so it imports little.

pdfium reads the file. Where it cannot tell a field's type, pdfplumber reads the widget's
dictionary. pdfplumber is only the fallback because it is about seven times slower, and because it
finds no pages in some incrementally saved files that pdfium reads.
"""

import ctypes
import hashlib
import io
import logging
import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

PDFIUM_LOCK = threading.Lock()
"""pdfium is not thread-safe, even on separate files."""
_PUSH_BUTTON_FLAG, _COMBO_FLAG = 1 << 16, 1 << 17
_MAX_FIELD_DEPTH = 64

# pdfminer logs oddities without naming the file, and Python prints records that have no handler.
for _library in ("pdfminer", "pdfplumber"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Kind(Enum):
    """A field's class id in CommonForms, which leaves out push buttons and list boxes."""

    TEXT = 0
    CHECK_BOX = 1
    SIGNATURE = 2
    UNKNOWN = -1
    LEFT_OUT = -2


_KINDS = {
    raw.FPDF_FORMFIELD_TEXTFIELD: (Kind.TEXT, "Tx"),
    raw.FPDF_FORMFIELD_COMBOBOX: (Kind.TEXT, "Ch"),
    raw.FPDF_FORMFIELD_LISTBOX: (Kind.LEFT_OUT, "Ch"),
    raw.FPDF_FORMFIELD_CHECKBOX: (Kind.CHECK_BOX, "Btn"),
    raw.FPDF_FORMFIELD_RADIOBUTTON: (Kind.CHECK_BOX, "Btn"),
    raw.FPDF_FORMFIELD_PUSHBUTTON: (Kind.LEFT_OUT, "Btn"),
    raw.FPDF_FORMFIELD_SIGNATURE: (Kind.SIGNATURE, "Sig"),
}

Rect = tuple[float, float, float, float]


@dataclass
class Fields:
    """A PDF's pages and fields, in points on the page as displayed, or why it is unreadable."""

    failure: str | None = None
    digest: str = ""
    sizes: list[tuple[float, float]] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)
    boxes: list[Rect] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    """Each field's place among its page's annotations, from 0."""


def read_fields(path: Path) -> Fields:
    try:
        data = path.read_bytes()
        with PDFIUM_LOCK, pdfium.PdfDocument(data) as document, _form(document) as form:
            return _read(document, form, data)
    except OSError as error:
        return Fields(failure=f"it cannot be read ({error.strerror})")
    except pdfium.PdfiumError as error:
        locked = "password" in str(error).lower()
        return Fields(failure="it needs a password" if locked else "it is damaged or not a PDF")


@contextmanager
def _form(document: pdfium.PdfDocument) -> Iterator[Any]:
    # Not `init_forms`, which skips files with no field tree and prints a warning for XFA forms.
    settings = raw.FPDF_FORMFILLINFO(version=2)
    form = raw.FPDFDOC_InitFormFillEnvironment(document, settings)
    try:
        yield form
    finally:
        raw.FPDFDOC_ExitFormFillEnvironment(form)


def _read(document: pdfium.PdfDocument, form: Any, data: bytes) -> Fields:
    fields = Fields(digest=hashlib.sha256(data).hexdigest())
    fallback = cache(lambda: _pdfplumber_kinds(data, len(document)))
    for number in range(len(document)):
        with closing(document[number]) as page:
            visible, rotation = _decimals(*page.get_bbox()), page.get_rotation()
            widgets = _widgets(page, form)
        fields.sizes.append(_as_displayed(visible, visible, rotation)[2:])
        for place, kind, rect in widgets:
            if kind is Kind.UNKNOWN:
                kind = fallback().get((number, place), Kind.UNKNOWN)
            if kind is not Kind.LEFT_OUT:
                fields.pages.append(number)
                fields.places.append(place)
                fields.classes.append(kind.value)
                fields.boxes.append(_as_displayed(rect, visible, rotation))
    return fields


def _widgets(page: pdfium.PdfPage, form: Any) -> list[tuple[int, Kind, Rect]]:
    raw.FORM_OnAfterLoadPage(page, form)  # Adopts the widgets that the field tree leaves out.
    widgets = []
    for place in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, place)
        if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_WIDGET:
            widgets.append((place, _kind(annotation, form), _rect(annotation)))
        raw.FPDFPage_CloseAnnot(annotation)
    raw.FORM_OnBeforeClosePage(page, form)
    return widgets


def _kind(widget: Any, form: Any) -> Kind:
    """Return a widget's kind. pdfium goes by name, so a missing or shared one gives UNKNOWN."""
    kind, field_type = _KINDS.get(raw.FPDFAnnot_GetFormFieldType(form, widget), (Kind.UNKNOWN, ""))
    buffer = (ctypes.c_ushort * 8)()
    raw.FPDFAnnot_GetStringValue(widget, b"FT", buffer, ctypes.sizeof(buffer))
    stated = bytes(buffer).decode("utf-16-le", errors="replace").rstrip("\0")
    return kind if stated in ("", field_type) else Kind.UNKNOWN


def _rect(widget: Any) -> Rect:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(widget, rect)
    x0, y0, x1, y1 = _decimals(rect.left, rect.bottom, rect.right, rect.top)
    if not (x0 or y0 or x1 or y1):  # How pdfium reports a missing or malformed rectangle.
        return math.nan, math.nan, math.nan, math.nan
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)  # Any two corners may be given.


def _decimals(*values: float) -> Rect:
    """Round pdfium's single-precision values, to recover the decimals that the file states."""
    a, b, c, d = (float(f"{value:.7g}") for value in values)
    return a, b, c, d


def _as_displayed(rect: Rect, visible: Rect, rotation: int) -> Rect:
    """Convert left, bottom, right, top in PDF space to left, top, width, height as displayed."""
    left, top = rect[0] - visible[0], visible[3] - rect[3]
    right, bottom = visible[2] - rect[2], rect[1] - visible[1]
    width, height = rect[2] - rect[0], rect[3] - rect[1]
    return {
        0: (left, top, width, height),
        90: (bottom, left, height, width),
        180: (right, bottom, width, height),
        270: (top, right, height, width),
    }[rotation]


def _pdfplumber_kinds(data: bytes, page_count: int) -> dict[tuple[int, int], Kind]:
    """Return kinds by page and annotation index. Empty if pdfplumber counts other pages."""
    import pdfplumber
    from pdfplumber.utils.pdfinternals import resolve

    try:
        with pdfplumber.open(io.BytesIO(data)) as document:
            if len(document.pages) != page_count:
                return {}
            # The raw entries, because `page.annots` fails a whole page for one with no rectangle.
            return {
                (number, place): _stated_kind(entry)
                for number, page in enumerate(document.pages)
                for place, entry in enumerate(resolve(page.page_obj.annots) or [])
            }
    except Exception:  # pdfminer meets damage with almost any exception; the boxes get a warning.
        return {}


def _stated_kind(widget: Any) -> Kind:
    flags = _inherited(widget, "Ff")
    flags = int(flags) if isinstance(flags, int | float) else 0
    match getattr(_inherited(widget, "FT"), "name", None):
        case "Tx":
            return Kind.TEXT
        case "Ch":
            return Kind.TEXT if flags & _COMBO_FLAG else Kind.LEFT_OUT
        case "Btn":
            return Kind.LEFT_OUT if flags & _PUSH_BUTTON_FLAG else Kind.CHECK_BOX
        case "Sig":
            return Kind.SIGNATURE
    return Kind.UNKNOWN


def _inherited(widget: Any, key: str) -> Any:
    from pdfplumber.utils.pdfinternals import resolve

    for _ in range(_MAX_FIELD_DEPTH):
        widget = resolve(widget)
        if not isinstance(widget, dict):
            break
        if key in widget:
            return resolve(widget[key])
        widget = widget.get("Parent")
    return None
