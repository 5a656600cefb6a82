"""Draw a demo document as a fillable PDF."""

from io import BytesIO
from random import Random

from reportlab.lib.colors import HexColor, white
from reportlab.pdfbase.pdfdoc import PDFArray, PDFDictionary, PDFName, PDFString
from reportlab.pdfgen.canvas import Canvas

from templateleak_core.demo.layout import HEIGHT, SMALL_PRINT_SIZE, WIDTH, Item
from templateleak_core.demo.letterhead import draw_letterhead
from templateleak_core.demo.pen import GREY, INK, Pen
from templateleak_core.demo.plan import Document
from templateleak_core.demo.style import Style
from templateleak_core.demo.values import PERSON, make_value

_FIELD_TYPES = {"text": "Tx", "cell": "Tx", "check": "Btn", "signature": "Sig"}
_BLUE_INK = HexColor("#16307A")


def draw_document(document: Document) -> bytes:
    file, rng = BytesIO(), Random(document.number)
    canvas = Canvas(file, pagesize=(WIDTH, HEIGHT), invariant=True)
    canvas.setTitle(f"{document.wording.title} (synthetic)")
    pen = Pen(canvas, document.style)
    for number, page in enumerate(document.pages, 1):
        if page.template:
            draw_letterhead(pen, document, page, number)
        for place, item in enumerate(page.items):
            _print_item(pen, item)
            if item.is_field:
                field = _fillable_part(item, document.style)
                _add_widget(canvas, field, f"page{number}_field{place}")
                if document.filled:
                    _print_value(pen, field, rng)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def _print_item(pen: Pen, item: Item) -> None:
    style, x, y = pen.style, item.x, item.y
    rectangle = x, y, item.width, item.height
    if item.role == "heading":
        _print_heading(pen, item)
    elif item.role == "prose":
        pen.text(x, y + style.font_size, item.label)
    elif item.role == "small print":
        pen.text(x, y + SMALL_PRINT_SIZE, item.label, SMALL_PRINT_SIZE, GREY)
    elif item.role == "caption":
        pen.mark("box" if style.table_mark == "box" else "line", *rectangle)
        pen.text(x + 4, y + 11, item.label, font=style.bold_font, room=item.width - 8)
    elif item.role == "cell":
        gap = 6 if style.table_mark in ("line", "dots") else 0
        pen.mark(style.table_mark, x, y, item.width - gap, item.height)
    elif item.role == "check":
        pen.mark(style.check_mark, *rectangle)
        pen.text(x + item.width + 7, y + item.height / 2 + 3.5, item.label)
    elif item.role == "signature":
        pen.mark("line" if style.field_mark == "none" else style.field_mark, *rectangle)
        pen.text(x, y + item.height + 11, item.label)
    else:
        pen.mark(style.field_mark, *rectangle)
        _print_label(pen, item)


def _print_heading(pen: Pen, item: Item) -> None:
    style, x, y = pen.style, item.x, item.y
    if style.heading in ("solid", "tinted"):
        pen.fill(
            x, y, item.width, item.height, pen.colour if style.heading == "solid" else pen.tint
        )
        x += 5
    elif style.heading == "underlined":
        pen.fill(x, y + item.height, item.width, 1.2, pen.colour)
    elif style.heading == "marker":
        pen.fill(x, y + 1, 5, item.height - 2, pen.colour)
        x += 11
    label = item.label.upper() if style.capitals else item.label
    colour = white if style.heading == "solid" else pen.colour
    pen.text(x, y + 12, label, style.font_size + 1.5, colour, font=style.bold_font)


def _print_label(pen: Pen, item: Item) -> None:
    place, bottom = pen.style.label_place, item.y + item.height
    if not item.label:
        return
    if place == "left":
        pen.text(item.x - 6, bottom - 6, f"{item.label}:", align="right")
    elif place == "inside":
        pen.text(item.x + 3, item.y + 10, item.label, pen.style.font_size - 1)
    else:
        pen.text(item.x, item.y - 3 if place == "above" else bottom + 10, item.label)


def _fillable_part(item: Item, style: Style) -> Item:
    """The field's own rectangle, which is seldom quite that of its printed mark."""
    left, top, right, bottom = style.padding
    if item.role == "check":
        left = top = right = bottom = -style.check_padding
    elif item.role == "text" and item.label and style.label_place == "inside":
        top += 11
    width, height = item.width - left - right, item.height - top - bottom
    return Item(item.role, item.x + left, item.y + top, width, height, value=item.value)


def _print_value(pen: Pen, field: Item, rng: Random) -> None:
    x, middle = field.x + 3, field.y + field.height / 2
    if field.role == "check":
        if rng.random() < 0.35:
            centre = field.x + field.width / 2
            pen.text(centre, middle + 4, "X", 11, _BLUE_INK, font="Helvetica-Bold", align="centre")
    elif field.role == "signature":
        _scribble(pen, x + 12, middle, rng)
    elif field.value == PERSON:
        pen.fill(x, middle - 4, min(rng.randint(50, 90), field.width - 6), 9, INK)
    elif field.value:
        value = make_value(field.value, rng)
        pen.text(x, middle + 3.5, value, 10, _BLUE_INK, font="Courier-Bold", room=field.width - 6)


def _scribble(pen: Pen, x: float, y: float, rng: Random) -> None:
    pen.canvas.setStrokeColor(_BLUE_INK)
    pen.canvas.setLineWidth(0.9)
    y = HEIGHT - y
    for _ in range(rng.randint(6, 9)):
        step, up, down = rng.uniform(7, 15), rng.uniform(4, 22), rng.uniform(4, 18)
        pen.canvas.bezier(x, y, x + 1.6 * step, y + up, x - 0.6 * step, y - down, x + step, y)
        x += step


def _add_widget(canvas: Canvas, field: Item, name: str) -> None:
    # reportlab's own form calls have no signature field, and draw appearances that take seconds.
    top = HEIGHT - field.y
    entries = {
        "Type": PDFName("Annot"),
        "Subtype": PDFName("Widget"),
        "FT": PDFName(_FIELD_TYPES[field.role]),
        "T": PDFString(name),
        "F": 4,
        "DA": PDFString("/Helv 9 Tf 0 g"),
        "Rect": PDFArray([field.x, top - field.height, field.x + field.width, top]),
    }
    widget = PDFDictionary(entries)
    canvas._addAnnotation(widget)
    canvas.acroForm.fields.append(canvas.acroForm.getRef(widget))
