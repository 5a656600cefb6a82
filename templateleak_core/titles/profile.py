"""What is usual in one document: its body text, and how each other style is used."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from templateleak_core.titles.blocks import MAX_TITLE_LINES, Block, Page, in_capitals, is_prose
from templateleak_core.titles.layout import RUNNING, Style
from templateleak_core.titles.numbering import normalise_title, numbering, unnumbered

Appearance = tuple[Style, bool, str]
"""How a block's first line looks: its style, whether it is in capitals, and its numbering."""
_MAX_ENTRIES, _MAX_APPEARANCES, _ENTRY_LETTERS = 20_000, 5_000, 24
_FALLBACK_BODY = Style("", 10.0, False, False, False, 0)


@dataclass
class Usage:
    """How many blocks have one appearance, and how many of those behave like headings."""

    blocks: int = 0
    short: int = 0
    """Blocks of at most two lines that do not end in a full stop, comma or semicolon."""
    apart: int = 0
    """Blocks with space above them and nothing beside them."""
    above_prose: int = 0
    listed: int = 0
    """Blocks that are named in a table of contents on an earlier page."""


@dataclass
class Profile:
    """Counts of a document's styles. The cached properties are valid once every page is added.

    The numbers of appearances and of entries are capped, so a long document takes little memory.
    """

    pages: int = 0
    letters: Counter[Style] = field(default_factory=Counter)
    prose: Counter[Style] = field(default_factory=Counter)
    uses: dict[Appearance, Usage] = field(default_factory=dict)
    entries: set[str] = field(default_factory=set)
    """The first letters of each title in the printed table of contents."""

    def add(self, page: Page, entries: list[str]) -> None:
        self.pages += 1
        if len(self.entries) < _MAX_ENTRIES:
            self.entries.update(filter(None, map(_entry_key, entries)))
        for block in page.blocks:
            if block.lines[0].role:
                continue
            for line in block.lines:
                self.prose[line.style] += len(line.text) * is_prose(line)
                for segment in line.segments:
                    self.letters[segment.style] += len(segment.text)
            if not is_uniform(block):
                continue
            if (key := appearance(block)) in self.uses or len(self.uses) < _MAX_APPEARANCES:
                use = self.uses.setdefault(key, Usage())
                punctuated = block.lines[-1].text.endswith((".", ",", ";"))
                use.blocks += 1
                use.short += len(block.lines) <= 2 and not punctuated
                use.apart += not block.beside and space_above(block) > 1.6
                use.above_prose += block.below is not None and is_prose(block.below)
                use.listed += self.in_contents(block)

    def in_contents(self, block: Block) -> bool:
        """Return whether the printed table of contents names this block."""
        short = len(block.lines) <= MAX_TITLE_LINES
        return short and bool(self.entries) and _entry_key(block.text) in self.entries

    @cached_property
    def body(self) -> Style:
        styles = +self.prose or self.letters
        return styles.most_common(1)[0][0] if styles else _FALLBACK_BODY

    @cached_property
    def total_letters(self) -> int:
        return max(self.letters.total(), 1)

    @cached_property
    def has_code(self) -> bool:
        monospace = sum(count for style, count in self.letters.items() if style.monospace)
        return 0.005 < monospace / self.total_letters < 0.8

    @cached_property
    def heading_sizes(self) -> list[float]:
        """The sizes above the body's in which short, separate blocks recur, largest first."""
        counts = Counter[float]()
        for (style, _, _), use in self.uses.items():
            if style.size > self.body.size * 1.05:
                counts[style.size] += min(use.short, use.apart)
        return sorted((size for size, count in counts.items() if count > 2), reverse=True)

    @cached_property
    def has_numbered_headings(self) -> bool:
        large = [
            (bool(kind), min(use.short, use.apart))
            for (style, _, kind), use in self.uses.items()
            if style.size > self.body.size * 1.05
        ]
        return sum(count for numbered, count in large if numbered) > sum(n for _, n in large) / 3


def appearance(block: Block) -> Appearance:
    first = block.lines[0]
    return first.style, in_capitals(unnumbered(first.text)), numbering(first.text)


def is_uniform(block: Block) -> bool:
    """Return whether the first line has one style, apart from numbering, code and note marks."""
    line = block.lines[0]
    other = sum(len(s.text) for s in line.segments if not is_similar_style(s.style, line.style))
    return other <= max(len(line.text) * 0.15, len(line.text) - len(unnumbered(line.text)), 2)


def is_similar_style(style: Style, main: Style) -> bool:
    """Return whether a style can be part of a heading in `main`, as code or small capitals can."""
    if style == main or style.monospace:
        return True
    return (
        style.bold == main.bold
        and style.underlined == main.underlined
        and (main.bold or style.italic == main.italic)
        and 0.75 < style.size / main.size < 1.3
    )


def space_above(block: Block) -> float:
    """Return the distance to the baseline above, in ems of the smaller line, or 99 at the top."""
    first, above = block.lines[0], block.above
    if above is None or above.role == RUNNING:
        return 99.0
    return (first.top - above.bottom) / min(first.style.size, above.style.size) + 1


def space_below(block: Block) -> float:
    last, below = block.lines[-1], block.below
    if below is None or below.role == RUNNING:
        return 99.0
    return (below.top - last.bottom) / min(last.style.size, below.style.size) + 1


def _entry_key(text: str) -> str:
    return normalise_title(text).replace(" ", "")[:_ENTRY_LETTERS]
