"""Draw the demo's documents as PDFs, and make some of them look scanned."""

from contextlib import closing
from io import BytesIO
from random import Random
from typing import Literal

import numpy as np
import pypdfium2 as pdfium
from PIL import Image
from reportlab.lib.colors import Color, HexColor, Whiter, white
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfdoc import PDFArray, PDFDictionary, PDFName, PDFString
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from templateleak_core.datasets.demo.layout import HEIGHT, SMALL_PRINT_SIZE, WIDTH, Item, Style
from templateleak_core.datasets.demo.plan import Document, Page
from templateleak_core.datasets.demo.wording import PERSON, make_value
from templateleak_core.datasets.files.pdf_fields import PDFIUM_LOCK

_FIELD_TYPES = {"text": "Tx", "cell": "Tx", "check": "Btn", "signature": "Sig"}
_INK, _GREY, _BLUE_INK = HexColor("#1C2128"), HexColor("#59616B"), HexColor("#16307A")
_DASHES = {"dots": [1, 2], "dashes": [5, 3]}
_LOGO_SIZE, _CODE_WIDTH = 40, 96
_PIXELS_PER_POINT = 130 / 72
_BLACK, _PAPER, _NOISE = 20, 243, 3
"""Grey levels, out of 255."""


class _Pen:
    """Draws text and shapes in one form's style, measuring from the page's top left."""

    def __init__(self, canvas: Canvas, style: Style) -> None:
        self.canvas, self.style = canvas, style
        self.colour = Color(*style.colour)
        self.tint = Whiter(self.colour, 0.15)

    def text(
        self,
        x: float,
        baseline: float,
        text: str,
        size: float | None = None,
        colour: Color = _INK,
        *,
        font: str | None = None,
        align: Literal["left", "centre", "right"] = "left",
        room: float = WIDTH,
    ) -> None:
        """Write one line, in smaller letters if it would be wider than `room` points."""
        if not text:
            return
        font, size = font or self.style.font, size or self.style.font_size
        width = stringWidth(text, font, size)
        x -= min(width, room) * {"left": 0, "centre": 0.5, "right": 1}[align]
        self.canvas.setFont(font, size * min(room / width, 1))
        self.canvas.setFillColor(colour)
        self.canvas.drawString(x, HEIGHT - baseline, text)

    def fill(self, x: float, y: float, width: float, height: float, colour: Color) -> None:
        self.canvas.setFillColor(colour)
        self.canvas.rect(x, HEIGHT - y - height, width, height, stroke=0, fill=1)

    def mark(self, kind: str, x: float, y: float, width: float, height: float) -> None:
        """Show where a field is, in one of the ways that a `Style` names."""
        canvas, bottom, right = self.canvas, HEIGHT - y - height, x + width
        canvas.setStrokeColor(self.colour)
        canvas.setLineWidth(self.style.line_width)
        if kind == "box":
            canvas.rect(x, bottom, width, height)
        elif kind == "rounded":
            canvas.roundRect(x, bottom, width, height, min(height / 4, 5))
        elif kind == "circle":
            canvas.ellipse(x, bottom, right, bottom + height)
        elif kind == "shaded":
            self.fill(x + 0.5, y + 0.5, width - 1, height - 1, self.tint)
        elif kind == "tray":
            sides = [(edge, bottom, edge, bottom + 6) for edge in (x, right)]
            canvas.lines([(x, bottom, right, bottom), *sides])
        elif kind != "none":
            canvas.setDash(_DASHES.get(kind, []))
            canvas.line(x, bottom, right, bottom)
            canvas.setDash([])


def draw_document(document: Document) -> bytes:
    file, rng = BytesIO(), Random(document.number)
    canvas = Canvas(file, pagesize=(WIDTH, HEIGHT), invariant=True)
    canvas.setTitle(f"{document.wording.title} (synthetic)")
    pen = _Pen(canvas, document.style)
    for number, page in enumerate(document.pages, 1):
        if page.template:
            _print_letterhead(pen, document, page, number)
        for place, item in enumerate(page.items):
            _print_item(pen, item)
            if item.is_field:
                field = _fillable_area(item, document.style)
                _add_widget(canvas, field, f"page{number}_field{place}")
                if document.filled:
                    _print_value(pen, field, rng)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def _print_letterhead(pen: _Pen, document: Document, page: Page, number: int) -> None:
    """Print the issuer, the title and the form's code at the top, and the page's footer."""
    wording, style = document.wording, document.style
    left, right = style.margin, WIDTH - style.margin
    title = wording.title.upper() if style.capitals else wording.title
    subtitle = wording.address if number == 1 else "Continued"
    if page.is_instructions:
        subtitle = wording.guide_title
    _print_header_background(pen, left, right)
    colour, ink = (white, white) if style.header == "band" else (pen.colour, _INK)
    bold, room = style.bold_font, right - left - _CODE_WIDTH - _LOGO_SIZE - 32
    if style.header == "centred":
        pen.text(WIDTH / 2, 44, wording.issuer, 13, ink, font=bold, align="centre")
        pen.text(WIDTH / 2, 71, title, 21, colour, font=bold, align="centre", room=room - 30)
        pen.text(WIDTH / 2, 88, subtitle, 9, ink, align="centre")
    else:
        x = left + _LOGO_SIZE + 22
        issuer_y, title_y = (45, 70) if style.header in ("band", "boxed", "tab") else (72, 53)
        pen.text(x, issuer_y, wording.issuer, 12, ink, font=bold, room=room)
        pen.text(x, title_y, title, 21, colour, font=bold, room=room)
        pen.text(x, 86, subtitle, 9, ink)
    _print_logo(pen, left + 10, 40, wording.issuer[0], colour)
    middle, ink = right - _CODE_WIDTH / 2, white if style.header == "tab" else ink
    pen.text(middle, 59, wording.code, 15, ink, font=bold, align="centre", room=_CODE_WIDTH - 8)
    pen.text(middle, 75, f"Edition {document.edition}", 9, ink, align="centre")
    printed = sum(page.template is not None for page in document.pages)
    foot = HEIGHT - 26
    pen.text(left, foot, f"Synthetic sample {document.number:04d}", 7.5, _GREY)
    pen.text(right, foot, f"Page {number} of {printed}", 7.5, _GREY, align="right")


def _print_header_background(pen: _Pen, left: float, right: float) -> None:
    header, span = pen.style.header, right - left
    if header == "band":
        pen.fill(0, 0, WIDTH, 100, pen.colour)
    elif header == "tinted":
        pen.fill(left, 26, span, 70, pen.tint)
    elif header == "boxed":
        pen.mark("box", left, 26, span - _CODE_WIDTH, 70)
        pen.mark("box", right - _CODE_WIDTH, 26, _CODE_WIDTH, 70)
    elif header == "tab":
        pen.fill(right - _CODE_WIDTH, 0, _CODE_WIDTH, 92, pen.colour)
    elif header == "rule":
        pen.fill(left, 96, span, 4, pen.colour)
    else:
        pen.fill(left, 97, span, 1.2, pen.colour)
        pen.fill(left, 100, span, 0.5, pen.colour)


def _print_logo(pen: _Pen, x: float, y: float, initial: str, colour: Color) -> None:
    shape, half, canvas = pen.style.logo, _LOGO_SIZE / 2, pen.canvas
    if shape == "bars":
        for bar, height in enumerate((18, 29, _LOGO_SIZE)):
            pen.fill(x + 14 * bar, y + _LOGO_SIZE - height, 10, height, colour)
        return
    if shape == "square":
        pen.fill(x, y, _LOGO_SIZE, _LOGO_SIZE, colour)
    else:
        canvas.setFillColor(colour)
        canvas.setStrokeColor(colour)
        canvas.setLineWidth(2.5)
        canvas.circle(x + half, HEIGHT - y - half, half - 1, fill=int(shape == "disc"))
    if shape != "ring":
        colour = pen.colour if colour is white else white
    pen.text(x + half, y + half + 8, initial, 24, colour, font=pen.style.bold_font, align="centre")


def _print_item(pen: _Pen, item: Item) -> None:
    style, x, y = pen.style, item.x, item.y
    rectangle = x, y, item.width, item.height
    if item.role == "heading":
        _print_heading(pen, item)
    elif item.role == "prose":
        pen.text(x, y + style.font_size, item.label)
    elif item.role == "small print":
        pen.text(x, y + SMALL_PRINT_SIZE, item.label, SMALL_PRINT_SIZE, _GREY)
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


def _print_heading(pen: _Pen, item: Item) -> None:
    style, x, y = pen.style, item.x, item.y
    if style.heading in ("solid", "tinted"):
        background = pen.colour if style.heading == "solid" else pen.tint
        pen.fill(x, y, item.width, item.height, background)
        x += 5
    elif style.heading == "underlined":
        pen.fill(x, y + item.height, item.width, 1.2, pen.colour)
    elif style.heading == "marker":
        pen.fill(x, y + 1, 5, item.height - 2, pen.colour)
        x += 11
    label = item.label.upper() if style.capitals else item.label
    colour = white if style.heading == "solid" else pen.colour
    pen.text(x, y + 12, label, style.font_size + 1.5, colour, font=style.bold_font)


def _print_label(pen: _Pen, item: Item) -> None:
    place, bottom = pen.style.label_place, item.y + item.height
    if not item.label:
        return
    if place == "left":
        pen.text(item.x - 6, bottom - 6, f"{item.label}:", align="right")
    elif place == "inside":
        pen.text(item.x + 3, item.y + 10, item.label, pen.style.font_size - 1)
    else:
        pen.text(item.x, item.y - 3 if place == "above" else bottom + 10, item.label)


def _fillable_area(item: Item, style: Style) -> Item:
    """Return the fillable field's rectangle, which is seldom quite that of its printed mark."""
    left, top, right, bottom = style.padding
    if item.role == "check":
        left = top = right = bottom = -style.check_padding
    elif item.role == "text" and item.label and style.label_place == "inside":
        top += 11
    width, height = item.width - left - right, item.height - top - bottom
    return Item(item.role, item.x + left, item.y + top, width, height, value=item.value)


def _print_value(pen: _Pen, field: Item, rng: Random) -> None:
    x, middle = field.x + 3, field.y + field.height / 2
    if field.role == "check":
        if rng.random() < 0.35:
            centre = field.x + field.width / 2
            pen.text(centre, middle + 4, "X", 11, _BLUE_INK, font="Helvetica-Bold", align="centre")
    elif field.role == "signature":
        _print_signature(pen, x + 12, middle, rng)
    elif field.value == PERSON:
        pen.fill(x, middle - 4, min(rng.randint(50, 90), field.width - 6), 9, _INK)
    elif field.value:
        value = make_value(field.value, rng)
        pen.text(x, middle + 3.5, value, 10, _BLUE_INK, font="Courier-Bold", room=field.width - 6)


def _print_signature(pen: _Pen, x: float, y: float, rng: Random) -> None:
    pen.canvas.setStrokeColor(_BLUE_INK)
    pen.canvas.setLineWidth(0.9)
    y = HEIGHT - y
    for _ in range(rng.randint(6, 9)):
        step, up, down = rng.uniform(7, 15), rng.uniform(4, 22), rng.uniform(4, 18)
        pen.canvas.bezier(x, y, x + 1.6 * step, y + up, x - 0.6 * step, y - down, x + step, y)
        x += step


def _add_widget(canvas: Canvas, field: Item, name: str) -> None:
    # reportlab's form calls have no signature field, and draw appearances that take seconds.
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


def scan_first_page(document: bytes, turn: int, seed: int) -> bytes:
    """Return a PDF that holds one picture. `turn` is in degrees, and is a multiple of 90."""
    picture = _degraded(_render(document), seed).rotate(turn, expand=True)
    jpeg, file = BytesIO(), BytesIO()
    picture.save(jpeg, "JPEG", quality=70)
    width, height = (round(side / _PIXELS_PER_POINT) for side in picture.size)
    canvas = Canvas(file, pagesize=(width, height), invariant=True)
    canvas.setTitle("Scan (synthetic)")
    canvas.drawImage(ImageReader(jpeg), 0, 0, width, height)
    canvas.save()
    return file.getvalue()


def _render(document: bytes) -> Image.Image:
    with (
        PDFIUM_LOCK,
        pdfium.PdfDocument(document) as pdf,
        closing(pdf[0].render(_PIXELS_PER_POINT, draw_annots=False)) as bitmap,
    ):
        picture: Image.Image = bitmap.to_pil().convert("L")
        return picture


def _degraded(picture: Image.Image, seed: int) -> Image.Image:
    """Tilt and shift the page, and give it grey paper and noise."""
    rng = Random(seed)
    tilt = rng.choice((-1, 1)) * rng.uniform(0.6, 1.6)
    shift = rng.randint(-16, 16), rng.randint(-14, 14)
    askew = picture.rotate(tilt, Image.Resampling.BICUBIC, translate=shift, fillcolor=255)
    greys = _BLACK + np.asarray(askew) / 255 * (_PAPER - _BLACK)
    greys += np.random.default_rng(seed).normal(0, _NOISE, greys.shape)
    return Image.fromarray(greys.clip(0, 255).astype(np.uint8))
