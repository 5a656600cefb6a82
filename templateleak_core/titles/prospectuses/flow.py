"""Set text in columns, page after page, with reportlab."""

from collections.abc import Callable, Sequence
from io import BytesIO

from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from templateleak_core.titles.prospectuses.design import BLACK, WHITE, Colour, TextStyle

WIDTH, HEIGHT, MARGIN = 595, 842, 60
_GUTTER = 18
Run = tuple[str, TextStyle]


class Flow:
    """A PDF being written. `y` is the top of the next line, in points from the page's top."""

    def __init__(self, draw_margins: Callable[["Flow"], float]) -> None:
        """`draw_margins` draws a new page's header and footer, and returns its notes' height."""
        self._file = BytesIO()
        self._canvas = Canvas(self._file, (WIDTH, HEIGHT), invariant=True)
        self.columns, self._draw_margins = 1, draw_margins
        self.page, self._column, self.y, self._top, self._notes_height = 1, 0, 70.0, 70.0, 0.0

    @property
    def width(self) -> float:
        return (WIDTH - 2 * MARGIN - _GUTTER * (self.columns - 1)) / self.columns

    @property
    def left(self) -> float:
        return MARGIN + self._column * (self.width + _GUTTER)

    def start_columns(self, count: int) -> None:
        self.columns, self._top = count, self.y

    def new_page(self) -> None:
        self._canvas.showPage()
        self.page, self._column, self.y, self._top = self.page + 1, 0, 70.0, 70.0
        self._notes_height = self._draw_margins(self)

    def make_room(self, height: float) -> None:
        """Move to the next column or page if this one has less than `height` points left."""
        if self.y + height > HEIGHT - 70 - self._notes_height:
            if self._column + 1 < self.columns:
                self._column, self.y = self._column + 1, self._top
            else:
                self.new_page()

    def write(
        self,
        runs: Sequence[Run],
        leading: float,
        indent: float = 0,
        first: float = 0,
        width: float = 0,
    ) -> None:
        """Write a paragraph. Its first line is indented by `first` more. `leading` is in ems."""
        width = width or self.width
        main, room = runs[-1][1], width - indent
        for number, line in enumerate(_wrapped(runs, room, first)):
            self.make_room(main.size * leading)
            x = self.left + indent + first * (not number)
            if main.centred:
                x += (room - sum(_width(*run) for run in line)) / 2
            if main.decoration == "band":
                self.fill(self.left, self.y - 2, width, main.size * leading + 2, main.colour)
            for text, style in line:
                self.put(text, style, x, self.y + style.size * 0.9)
                x += _width(text, style)
            self.y += main.size * leading
        if main.decoration == "rule":
            self.fill(self.left, self.y + 1, width, 0.6, main.colour)
        self.y += 3 * bool(main.decoration)

    def put(self, text: str, style: TextStyle, x: float, baseline: float) -> None:
        self._canvas.setFont(style.font, style.size)
        self._canvas.setFillColorRGB(*(WHITE if style.decoration == "band" else style.colour))
        self._canvas.drawString(x, HEIGHT - baseline, text)
        if style.underlined:
            self.fill(x, baseline + 1, _width(text.rstrip(), style), 0.5, style.colour)

    def put_right_aligned(self, text: str, style: TextStyle, right: float, baseline: float) -> None:
        self.put(text, style, right - _width(text, style), baseline)

    def fill(self, x: float, y: float, width: float, height: float, colour: Colour = BLACK) -> None:
        self._canvas.setFillColorRGB(*colour)
        self._canvas.rect(x, HEIGHT - y - height, width, height, stroke=0, fill=1)

    def finish(self) -> bytes:
        self._canvas.save()
        return self._file.getvalue()


def _width(text: str, style: TextStyle) -> float:
    return float(stringWidth(text, style.font, style.size))


def _wrapped(runs: Sequence[Run], room: float, used: float) -> list[list[Run]]:
    lines: list[list[Run]] = [[]]
    for text, style in runs:
        for word in text.split():
            if used + _width(word, style) > room and lines[-1]:
                lines.append([])
                used = 0
            before = lines[-1].pop()[0] if lines[-1] and lines[-1][-1][1] is style else ""
            lines[-1].append((f"{before}{word} ", style))
            used += _width(f"{word} ", style)
    return lines
