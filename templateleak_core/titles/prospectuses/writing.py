"""Write one prospectus from a template, with its own names, dates, text and omissions."""

from dataclasses import replace
from pathlib import Path
from random import Random
from string import capwords

from templateleak_core._runtime.files import build_once
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.dataset import Title
from templateleak_core.titles.prospectuses.design import Design, Level, design
from templateleak_core.titles.prospectuses.passages import HEIGHT, MARGIN, WIDTH, Flow, Passages
from templateleak_core.titles.prospectuses.wording import date, fund_name, heading

_ROMAN = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X"]
_CHANGE_RATE, _MARGIN_SHARE = 0.05, 0.27
_SAMPLE_NAME, _SAMPLE_SEED = "prospectus.pdf", 10_001


def prospectus(design: Design, seed: int) -> tuple[bytes, list[Title]]:
    """Return a PDF and its titles. About one heading in twenty is left out, and as many added."""
    return _Writer(design, Random(seed)).write()


def ensure_prospectus() -> Path:
    """Return the path of a sample PDF in the workspace. The default model is not trained on it."""

    def fill(folder: Path) -> None:
        content, _ = prospectus(design(_SAMPLE_SEED, "en"), _SAMPLE_SEED)
        (folder / _SAMPLE_NAME).write_bytes(content)

    return build_once(home() / "prospectus-1", fill) / _SAMPLE_NAME


class _Writer:
    def __init__(self, design: Design, rng: Random) -> None:
        self._design, self._rng, self._titles = design, rng, list[Title]()
        self._name, self._date = fund_name(rng), date(design.language, rng)
        self._flow = Flow(self._draw_margins)
        self._passages = Passages(self._flow, design, rng, self._name)

    def write(self) -> tuple[bytes, list[Title]]:
        design, flow, rng, outline = self._design, self._flow, self._rng, self._outline()
        self._cover()
        if design.has_contents:
            self._contents(outline)
        flow.start_columns(2 if design.layout == "columns" else 1)
        for place, (depth, text) in enumerate(outline):
            deepest = depth == len(design.levels) - 1
            if design.layout == "run-in" and deepest and depth:
                self._run_in(text, depth)
                continue
            beside = design.layout == "margin" and deepest
            self._heading(text, depth, design.levels[depth], beside=beside)
            heads_another = place + 1 < len(outline) and outline[place + 1][0] > depth
            if not heads_another or rng.random() < 0.5:
                if beside or rng.random() < 0.7:
                    self._passages.paragraph()
                else:
                    self._passages.random_passage()
                for _ in range(rng.randint(beside, 3)):
                    self._passages.random_passage()
        return flow.finish(), self._titles

    def _outline(self) -> list[tuple[int, str]]:
        """Return this document's headings, numbered and filled in, each after its depth."""
        design, rng, counts, found = self._design, self._rng, [0] * 4, []
        for depth, planned in design.outline:
            texts = [planned] * (rng.random() > _CHANGE_RATE)
            for text in texts + [heading(design.language, rng)] * (rng.random() < _CHANGE_RATE):
                level = design.levels[depth]
                counts[depth:] = [counts[depth] + 1, *[0] * (3 - depth)]
                plain = text.format(name=self._name, date=self._date)
                filled = {"upper": plain.upper(), "title": capwords(plain), "": plain}[level.case]
                ending = level.ending * (not text.endswith("?"))
                number = self._number(level, counts[: depth + 1])
                found.append((depth, f"{number} {filled}{ending}".strip()))
        return found

    def _number(self, level: Level, counts: list[int]) -> str:
        count, form = counts[-1], level.numbering
        if form == "part":
            part = f"{self._design.part} {count} –"
            return part.upper() if level.case == "upper" else part
        if form.startswith("1.1"):
            return ".".join(map(str, counts))
        marks = {"I": _ROMAN[(count - 1) % 10], "1": str(count)}
        marks |= {letter: chr(ord(letter) + (count - 1) % 26) for letter in "Aa"}
        return "".join(marks.get(sign, sign) for sign in form)

    def _heading(self, text: str, depth: int, level: Level, *, beside: bool = False) -> None:
        flow, body = self._flow, self._design.body
        line = body.size * self._design.leading
        flow.y += level.before * line
        flow.make_room(3 * level.style.size + 3 * line)
        self._titles.append(Title(text, flow.page, depth + 1))
        if beside:
            top, style = flow.y, replace(level.style, centred=False, decoration="", size=body.size)
            flow.write([(text, style)], 1.2, width=flow.width * _MARGIN_SHARE - 20)
            flow.y = top
        else:
            flow.write([(text, level.style)], 1.2, level.indent * body.size)
            flow.y += level.after * line
        self._passages.indent = flow.width * _MARGIN_SHARE * beside

    def _run_in(self, text: str, depth: int) -> None:
        style, body = self._design.levels[depth].style, self._design.body
        label = replace(body, bold=style.bold, underlined=not style.bold, colour=style.colour)
        self._flow.make_room(3 * body.size * self._design.leading)
        text = text if text.endswith((":", "?")) else f"{text.rstrip('.')}:"
        self._titles.append(Title(text, self._flow.page, depth + 1))
        self._passages.paragraph((text, label))
        if self._rng.random() < 0.3:
            self._passages.random_passage()

    def _cover(self) -> None:
        design, flow, rng = self._design, self._flow, self._rng
        plain = replace(design.body, centred=rng.random() < 0.7)
        flow.y += rng.uniform(60, 220) * design.has_cover
        for text in (self._name, "Prospectus")[:: rng.choice([1, -1])]:
            size = design.body.size * rng.uniform(1.3, 2.8 if design.has_cover else 1.8)
            self._titles.append(Title(text := rng.choice([text, text.upper()]), 1))
            style = replace(plain, size=round(size), bold=rng.random() < 0.8, colour=design.accent)
            flow.write([(text, style)], 1.2)
            flow.y += rng.uniform(10, 60) if design.has_cover else 6
        for text in (f"{rng.choice(design.language.labels)}: {self._name} SICAV", self._date):
            size = plain.size + rng.choice([0, 1, 2]) * design.has_cover
            flow.write([(text, replace(plain, size=size, bold=rng.random() < 0.3))], 2.2)
        if design.has_cover:
            flow.new_page()

    def _contents(self, outline: list[tuple[int, str]]) -> None:
        """Write a table of contents. Its page numbers rise, but they are not the true ones."""
        design, flow, rng = self._design, self._flow, self._rng
        first = design.levels[0]
        title = design.language.contents
        self._heading(title.upper() if first.case == "upper" else title, 0, first)
        deepest, leaders = rng.randrange(3), rng.random() < 0.7
        for place, (depth, text) in enumerate(outline):
            if depth <= deepest:
                style = replace(design.body, bold=first.style.bold and not depth)
                flow.make_room(style.size * 2)
                flow.y += style.size * 1.7
                flow.put(text[:60], style, flow.left + 12 * depth, flow.y)
                ending = "." * 12 * leaders + str(3 + place // 3)
                flow.put_right_aligned(ending, style, WIDTH - MARGIN, flow.y)
        flow.new_page()

    def _draw_margins(self, flow: Flow) -> float:
        """Draw a page's header, number and footnotes, and return the footnotes' height."""
        design, body = self._design, self._design.body
        small = replace(body, size=body.size - 1.5)
        if design.has_header:
            style = replace(body, bold=design.levels[0].style.bold, colour=design.accent)
            flow.put(self._name.upper(), style, MARGIN, 42)
            flow.put_right_aligned(f"Prospectus – {self._date}", small, WIDTH - MARGIN, 42)
        flow.put(str(flow.page), small, WIDTH / 2, HEIGHT - 35)
        notes = self._rng.randrange(5) * design.has_footnotes
        for note in range(notes):
            text = f"{flow.page * 4 + note} {self._passages.sentences(1)}"[:95]
            flow.put(text, small, MARGIN, HEIGHT - 60 - (notes - 1 - note) * small.size * 2)
        return notes * small.size * 2
