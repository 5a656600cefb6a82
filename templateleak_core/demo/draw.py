"""Draw a demo document as a fillable PDF."""

from pathlib import Path

from reportlab.lib.colors import HexColor, Whiter, white
from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfdoc import PDFArray, PDFDictionary, PDFName, PDFString
from reportlab.pdfgen.canvas import Canvas

from templateleak_core.demo.layout import HEIGHT, WIDTH, Item, Sheet
from templateleak_core.demo.plan import Document

_INK, _RULE = HexColor("#22272E"), HexColor("#7D8590")
_FIELD_TYPES = {"text": "Tx", "cell": "Tx", "check": "Btn", "signature": "Sig"}
_NOTES = {
    "Before you start": "Read these notes before you fill in the {title}. Write in capitals with "
    "black ink, and keep inside the boxes. Leave a box blank if it does not apply to you.",
    "Who must sign": "The {party} must sign and date each declaration. A form that is not signed "
    "will be sent back, which delays it. Someone else may sign only with written authority.",
    "Supporting papers": "Enclose copies, not originals, of anything that the schedule lists. "
    "Write the reference from the foot of this page on every sheet that you add.",
    "If something changes": "Tell us within thirty days if any answer stops being true. Quote the "
    "form's code and your reference, and say which section has changed.",
    "What happens next": "We confirm receipt within five working days, and usually decide within "
    "twenty. Keep a copy of the completed form until you have heard from us.",
}


def draw_document(document: Document, path: Path) -> None:
    canvas = Canvas(str(path), pagesize=(WIDTH, HEIGHT), invariant=True)
    canvas.setTitle(f"{document.kind.title} (synthetic)")
    for number, page in enumerate(document.pages, 1):
        _frame(canvas, document, page.sheet, number)
        for place, item in enumerate(page.sheet.items):
            _item(canvas, item, HexColor(document.kind.colour), page.sheet.style)
            if item.is_field:
                _widget(canvas, item, f"page{number}_field{place}")
        if not page.sheet.items:
            _notes(canvas, document, page.sheet.margin)
        canvas.showPage()
    canvas.save()


def _text(canvas: Canvas, x: float, y: float, text: str, size: float, bold: bool = False) -> None:
    canvas.setFont("Helvetica-Bold" if bold else "Helvetica", size)
    canvas.drawString(x, HEIGHT - y, text)


def _frame(canvas: Canvas, document: Document, sheet: Sheet, number: int) -> None:
    colour, left, right = HexColor(document.kind.colour), sheet.margin, WIDTH - sheet.margin
    canvas.setFillColor(colour)
    if sheet.style == 0:
        canvas.rect(0, HEIGHT - 88, WIDTH, 88, stroke=0, fill=1)
        canvas.setFillColor(white)
    else:
        canvas.rect(left, HEIGHT - 88, right - left, 3 if sheet.style == 1 else 1, stroke=0, fill=1)
    _text(canvas, left, 56, document.kind.title, 22, bold=True)
    _text(canvas, left, 74, f"Form {document.code}, revision {document.revision}", 10)
    canvas.drawRightString(right, HEIGHT - 74, f"Page {number} of {len(document.pages)}")
    canvas.setFillColor(_RULE)
    _text(canvas, left, HEIGHT - 22, "Synthetic sample made by TemplateLeak. Not a real form.", 7.5)
    canvas.drawRightString(right, 22, f"Reference {document.number:04d}")


def _item(canvas: Canvas, item: Item, colour: HexColor, style: int) -> None:
    x, y, width, height = item.x, item.y, item.width, item.height
    bottom = HEIGHT - y - height
    canvas.setStrokeColor(_RULE)
    canvas.setLineWidth(0.6)
    canvas.setFillColor(Whiter(colour, 0.14))
    if item.role == "heading":
        if style != 2:
            canvas.rect(x, bottom, width, height, stroke=0, fill=1)
        canvas.setFillColor(colour)
        _text(canvas, x + (4 if style != 2 else 0), y + 11, item.label.upper(), 9, bold=True)
        return
    if item.role == "signature" or (item.role == "text" and style == 2):
        canvas.line(x, bottom, x + width, bottom)
    else:
        canvas.rect(x, bottom, width, height, fill=int(item.role == "caption"))
    canvas.setFillColor(_INK)
    if item.label:
        label_x, label_y = {
            "caption": (x + 4, y + 10),
            "check": (x + width + 6, y + 9),
            "signature": (x, y + height + 10),
        }.get(item.role, (x, y - 3))
        _text(canvas, label_x, label_y, item.label, 8.5, bold=item.role == "caption")


def _widget(canvas: Canvas, item: Item, name: str) -> None:
    # reportlab's own form calls have no signature field, and draw appearances that take seconds.
    top = HEIGHT - item.y
    entries = {
        "Type": PDFName("Annot"),
        "Subtype": PDFName("Widget"),
        "FT": PDFName(_FIELD_TYPES[item.role]),
        "T": PDFString(name),
        "F": 4,
        "DA": PDFString("/Helv 9 Tf 0 g"),
        "Rect": PDFArray([item.x, top - item.height, item.x + item.width, top]),
    }
    widget = PDFDictionary(entries)
    canvas._addAnnotation(widget)
    canvas.acroForm.fields.append(canvas.acroForm.getRef(widget))


def _notes(canvas: Canvas, document: Document, margin: int) -> None:
    y = 130
    for heading, wording in _NOTES.items():
        canvas.setFillColor(HexColor(document.kind.colour))
        _text(canvas, margin, y, heading, 12, bold=True)
        canvas.setFillColor(_INK)
        text = wording.format(title=document.kind.title, party=document.kind.party.lower())
        for line in simpleSplit(text, "Helvetica", 11, WIDTH - 2 * margin):
            y += 17
            _text(canvas, margin, y, line, 11)
        y += 44
