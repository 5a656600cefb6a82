"""Set text in columns, page after page, with reportlab."""

from collections.abc import Callable, Sequence
from io import BytesIO

from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from templateleak_core.titles.prospectuses.design import BLACK, WHITE, Type

WIDTH, HEIGHT, MARGIN = 595, 842, 60
_GUTTER = 18
Run = tuple[str, Type]


class Flow:
    """`y` is the top of the next line, from the top of the page."""

    def __init__(self, columns: int, furnish: Callable[["Flow"], float]) -> None:
        """`furnish` draws a new page's header and footer, and gives the footnotes' height."""
        self._file = BytesIO()
        self._canvas = Canvas(self._file, (WIDTH, HEIGHT), invariant=True)
        self.columns, self._furnish = columns, furnish
        self.page, self._column, self.y, self._top, self._notes = 1, 0, 70.0, 70.0, 0.0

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
        self._notes = self._furnish(self)

    def make_room(self, height: float) -> None:
        if self.y + height > HEIGHT - 70 - self._notes:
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
        """The first line is indented by `first` more. `leading` is in ems."""
        main, room = runs[-1][1], (width or self.width) - indent
        for number, line in enumerate(_wrapped(runs, room, first)):
            self.make_room(main.size * leading)
            x = self.left + indent + first * (not number)
            if main.centred:
                x += (room - sum(_width(*run) for run in line)) / 2
            if main.decoration == "band":
                self.fill(
                    self.left, self.y - 2, width or self.width, main.size * leading + 2, main.colour
                )
            for text, own in line:
                self.put(text, own, x, self.y + own.size * 0.9)
                x += _width(text, own)
            self.y += main.size * leading
        if main.decoration == "rule":
            self.fill(self.left, self.y + 1, width or self.width, 0.6, main.colour)
        self.y += 3 * bool(main.decoration)

    def put(self, text: str, own: Type, x: float, baseline: float) -> None:
        self._canvas.setFont(own.font, own.size)
        self._canvas.setFillColorRGB(*(WHITE if own.decoration == "band" else own.colour))
        self._canvas.drawString(x, HEIGHT - baseline, text)
        if own.underlined:
            self.fill(x, baseline + 1, _width(text.rstrip(), own), 0.5, own.colour)

    def put_before(self, text: str, own: Type, right: float, baseline: float) -> None:
        self.put(text, own, right - _width(text, own), baseline)

    def fill(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        colour: tuple[float, float, float] = BLACK,
    ) -> None:
        self._canvas.setFillColorRGB(*colour)
        self._canvas.rect(x, HEIGHT - y - height, width, height, stroke=0, fill=1)

    def finish(self) -> bytes:
        self._canvas.save()
        return self._file.getvalue()


def _width(text: str, own: Type) -> float:
    return float(stringWidth(text, own.font, own.size))


def _wrapped(runs: Sequence[Run], room: float, used: float) -> list[list[Run]]:
    lines: list[list[Run]] = [[]]
    for text, own in runs:
        for word in text.split():
            if used + _width(word, own) > room and lines[-1]:
                lines.append([])
                used = 0
            before = lines[-1].pop()[0] if lines[-1] and lines[-1][-1][1] is own else ""
            lines[-1].append((f"{before}{word} ", own))
            used += _width(f"{word} ", own)
    return lines
