"""Set text in columns, and write what lies between titles: paragraphs, lists, tables and more.

Much of it is made to look like a title.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from random import Random

from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from templateleak_core.titles.prospectuses.design import BLACK, WHITE, Colour, Design, TextStyle
from templateleak_core.titles.prospectuses.wording import date, heading, sentence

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


@dataclass
class Passages:
    flow: Flow
    design: Design
    rng: Random
    name: str
    """The fund's name."""
    indent: float = 0

    def random_passage(self) -> None:
        others = (
            self._items,
            self._table,
            self._facts,
            self._warning,
            self._terms,
            self._glossary,
            self._address,
            self._chart,
        )
        (self.paragraph if self.rng.random() < 0.62 else self.rng.choice(others))()

    def paragraph(self, *lead: Run) -> None:
        """Write a paragraph, which starts with `lead` if it has a run-in heading."""
        body, rng = self.design.body, self.rng
        runs = [*lead, (self.sentences(rng.randint(1, 6)), body)]
        if not lead and rng.random() < 0.1:  # A name is stressed within it.
            stressed = replace(body, bold=(bold := rng.random() < 0.5), italic=not bold)
            opening = " ".join(self.sentences(1).split()[: rng.randint(1, 4)])
            runs[:0] = [(opening, body), (self.name, stressed)]
        self._write(runs, first=3 * body.size * (not self.design.spacing))

    def sentences(self, count: int) -> str:
        return " ".join(sentence(self.design.language, self.rng, self.name) for _ in range(count))

    def _items(self) -> None:
        rng, body, words = self.rng, self.design.body, self.design.language
        self._write([(self.sentences(1)[:-1] + ":", body)])
        marks = rng.choice(
            ["• • • •", "- - - -", "1. 2. 3. 4.", "(a) (b) (c) (d)", "i) ii) iii) iv)"]
        ).split()
        brief, tight = rng.random() < 0.5, rng.random() < 0.6
        ending = rng.choice([";", ",", ".", ""])
        for mark in marks[: rng.randint(2, 4)]:
            text = (
                rng.choice(words.subjects + words.labels)
                if brief
                else self.sentences(rng.randint(1, 2))[:-1]
            )
            self._write(
                [(f"{mark} {text}{ending}", body)], 2 * body.size, -body.size, spaced=not tight
            )
        self._space()

    def _table(self) -> None:
        rng, flow, words = self.rng, self.flow, self.design.language
        cell = replace(self.design.body, size=self.design.body.size - rng.choice([0, 1, 2]))
        head = replace(
            cell, bold=True, decoration=rng.choice(["", "band"]), colour=self.design.accent
        )
        width, step = flow.width - self.indent, cell.size * rng.uniform(1.3, 2.2)
        count = rng.randint(2, 3 + 2 * (width > 300))
        stub, ruled = replace(cell, bold=rng.random() < 0.4), rng.random() < 0.6
        for row in range(rng.randint(3, 7)):
            flow.make_room(step)
            if head.decoration and not row:
                flow.fill(flow.left + self.indent, flow.y - 2, width, step, head.colour)
            for column in range(count):
                figure = rng.choice(
                    [f"{rng.uniform(0, 5):.2f}%", "EUR", "N/A", f"{rng.randint(1, 999)},000"]
                )
                style = head if not row else cell if column else stub
                text = figure if row and column else rng.choice(words.labels)
                x = flow.left + self.indent + 3 + column * width / count
                flow.put(text, style, x, flow.y + cell.size)
            flow.y += step
            if ruled:
                flow.fill(flow.left + self.indent, flow.y - 1, width, 0.4)
        self._space(1)

    def _facts(self) -> None:
        rng, body, words = self.rng, self.design.body, self.design.language
        label = replace(body, bold=rng.random() < 0.5)
        tight = rng.random() < 0.5
        for name in rng.sample(words.labels, rng.randint(1, 4)):
            value = rng.choice([date(words, rng), self.name, "EUR"])
            self._write([(f"{name}:", label), (value, body)], spaced=not tight)
        self._space(self.design.spacing * tight)

    def _warning(self) -> None:
        rng = self.rng
        style = replace(self.design.body, bold=(bold := rng.random() < 0.7), italic=not bold)
        text = self.sentences(rng.randint(1, 3))
        self._write([(text.upper() if rng.random() < 0.2 else text, style)])

    def _terms(self) -> None:
        rng, body, words = self.rng, self.design.body, self.design.language
        style = replace(body, bold=(bold := rng.random() < 0.6), italic=not bold)
        form = rng.choice(["“{}”", "{}.", "{} –"])
        for _ in range(rng.randint(2, 4)):
            term = form.format(rng.choice(words.headings))
            self._write([(term, style), (self.sentences(rng.randint(1, 3)), body)])

    def _glossary(self) -> None:
        rng, flow, body = self.rng, self.flow, self.design.body
        share, padding = rng.uniform(0.25, 0.4) * flow.width, rng.uniform(1, 4)
        for term in rng.sample(self.design.language.headings, rng.randint(3, 7)):
            flow.make_room(9 * body.size)
            flow.fill(flow.left - 4, flow.y, flow.width + 8, 0.5)
            top = flow.y = flow.y + padding
            flow.write([(term, replace(body, bold=True))], 1.2, width=share - 12)
            bottom, flow.y = flow.y, top
            flow.write([(self.sentences(rng.randint(1, 2)), body)], 1.2, share)
            flow.y = max(flow.y, bottom) + padding
        flow.fill(flow.left - 4, flow.y, flow.width + 8, 0.5)
        self._space(1)

    def _address(self) -> None:
        rng, body = self.rng, replace(self.design.body, centred=self.rng.random() < 0.3)
        first = replace(body, bold=rng.random() < 0.3)
        name = rng.choice([self.name, self.name.upper()])
        self._write([(f"{name} S.A.", first)], spaced=False)
        self._write([(f"{rng.randint(1, 99)}, avenue {self.name.split()[0]}", body)], spaced=False)
        self._write(
            [(rng.choice(["L-1855 Luxembourg", "75008 Paris", "Dublin 2", "London"]), body)]
        )

    def _chart(self) -> None:
        rng, flow, body = self.rng, self.flow, self.design.body
        small = replace(body, size=body.size * 0.75)
        flow.make_room(110)
        caption = heading(self.design.language, rng).format(name=self.name, date="2020")
        bold, centred = rng.random() < 0.6, rng.random() < 0.5
        text = rng.choice([f"Figure {rng.randint(1, 9)}: {caption}", f"{caption} (%)"])
        self._write([(text, replace(body, size=body.size - 1, bold=bold, centred=centred))])
        for bar in range(6):
            height, x = rng.uniform(5, 45), flow.left + self.indent + 30 * bar
            flow.fill(x, flow.y + 55 - height, 20, height, self.design.accent)
            flow.put(f"{height:.1f}%", small, x, flow.y + 52 - height)
            flow.put(str(2015 + bar), small, x, flow.y + 65)
        flow.y += 70
        self._write([(f"Source: {self.name}", replace(small, italic=True))])

    def _write(
        self, runs: list[Run], indent: float = 0, first: float = 0, *, spaced: bool = True
    ) -> None:
        self.flow.write(runs, self.design.leading, self.indent + indent, first)
        self._space(self.design.spacing * spaced)

    def _space(self, lines: float = 0.5) -> None:
        self.flow.y += lines * self.design.body.size * self.design.leading
