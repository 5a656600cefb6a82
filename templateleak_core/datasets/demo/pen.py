"""Draw text and shapes on a PDF page in one form's style, measuring from the page's top left."""

from typing import Literal

from reportlab.lib.colors import Color, HexColor, Whiter
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from templateleak_core.datasets.demo.layout import HEIGHT, WIDTH
from templateleak_core.datasets.demo.style import Style

INK, GREY = HexColor("#1C2128"), HexColor("#59616B")
_DASHES = {"dots": [1, 2], "dashes": [5, 3]}


class Pen:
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
        colour: Color = INK,
        *,
        font: str | None = None,
        align: Literal["left", "centre", "right"] = "left",
        room: float = WIDTH,
    ) -> None:
        """Write one line, in smaller letters if it would be wider than `room`."""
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
