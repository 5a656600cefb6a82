"""Type a PDF's widgets from their own dictionaries, with pdfplumber, where pdfium cannot.

This is the second opinion and not the first because it is about seven times slower, and because
it finds no pages in some incrementally saved files that pdfium reads.
"""

import io
import logging
from enum import Enum
from typing import Any

_PUSH_BUTTON_FLAG, _COMBO_FLAG = 1 << 16, 1 << 17
_MAX_FIELD_DEPTH = 64

# pdfminer logs oddities without naming the file, and Python prints records that have no handler.
for _library in ("pdfminer", "pdfplumber"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Kind(Enum):
    """CommonForms' class ids. It leaves out push buttons and list boxes."""

    TEXT = 0
    CHECK_BOX = 1
    SIGNATURE = 2
    UNKNOWN = -1
    LEFT_OUT = -2


def stated_kinds(data: bytes, page_count: int) -> dict[tuple[int, int], Kind]:
    """Kinds by page and place among its annotations; none if pdfplumber sees other pages."""
    import pdfplumber
    from pdfplumber.utils.pdfinternals import resolve

    try:
        with pdfplumber.open(io.BytesIO(data)) as document:
            if len(document.pages) != page_count:
                return {}
            # The raw entries, because `page.annots` fails a whole page for one with no rectangle.
            return {
                (number, place): _kind(entry)
                for number, page in enumerate(document.pages)
                for place, entry in enumerate(resolve(page.page_obj.annots) or [])
            }
    except Exception:  # pdfminer meets damage with almost any exception; the boxes get a warning.
        return {}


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


def _kind(widget: Any) -> Kind:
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
