"""Draw the top and the foot of a demo page: the issuer, the title and the form's number."""

from reportlab.lib.colors import Color, white

from templateleak_core.demo.layout import HEIGHT, WIDTH
from templateleak_core.demo.pen import GREY, INK, Pen
from templateleak_core.demo.plan import Document, Page

_LOGO_SIZE, _CODE_WIDTH = 40, 96


def draw_letterhead(pen: Pen, document: Document, page: Page, number: int) -> None:
    wording, style = document.wording, document.style
    left, right = style.margin, WIDTH - style.margin
    title = wording.title.upper() if style.capitals else wording.title
    subtitle = wording.address if number == 1 else "Continued"
    if page.is_instructions:
        subtitle = wording.guide_title
    _background(pen, left, right)
    colour, ink = (white, white) if style.header == "band" else (pen.colour, INK)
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
    _logo(pen, left + 10, 40, wording.issuer[0], colour)
    middle, ink = right - _CODE_WIDTH / 2, white if style.header == "tab" else ink
    pen.text(middle, 59, wording.code, 15, ink, font=bold, align="centre", room=_CODE_WIDTH - 8)
    pen.text(middle, 75, f"Edition {document.edition}", 9, ink, align="centre")
    printed = sum(page.template is not None for page in document.pages)
    foot = HEIGHT - 26
    pen.text(left, foot, f"Synthetic sample {document.number:04d}", 7.5, GREY)
    pen.text(right, foot, f"Page {number} of {printed}", 7.5, GREY, align="right")


def _background(pen: Pen, left: float, right: float) -> None:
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


def _logo(pen: Pen, x: float, y: float, initial: str, colour: Color) -> None:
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
