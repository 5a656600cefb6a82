"""What is usual in one document: its body text, and how each other style is used."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from templateleak_core.titles.blocks import Block, Page, in_capitals, is_prose
from templateleak_core.titles.layout import Style
from templateleak_core.titles.numbering import bare, numbering, unnumbered

Look = tuple[Style, bool, str]
"""A style, whether in capitals, and a kind of numbering."""
_MOST_ENTRIES, _MOST_LOOKS, _ENTRY_LETTERS = 20_000, 5_000, 24
_PLAIN = Style("", 10.0, False, False, False, 0)


@dataclass
class Use:
    """Counts of the blocks that have one look."""

    blocks: int = 0
    short: int = 0
    """With at most two lines, and no full stop."""
    apart: int = 0
    """With space above, and nothing beside."""
    leading: int = 0
    """With prose below."""
    listed: int = 0
    """Named in the table of contents, if that came first."""


@dataclass
class Profile:
    """Its size is bounded, however long the document is."""

    pages: int = 0
    letters: Counter[Style] = field(default_factory=Counter)
    prose: Counter[Style] = field(default_factory=Counter)
    uses: dict[Look, Use] = field(default_factory=dict)
    entries: set[str] = field(default_factory=set)

    def add(self, page: Page, listed: list[str]) -> None:
        self.pages += 1
        if len(self.entries) < _MOST_ENTRIES:
            self.entries.update(filter(None, map(_entry, listed)))
        for block in page.blocks:
            if block.lines[0].role:
                continue
            for line in block.lines:
                self.prose[line.style] += len(line.text) * is_prose(line)
                for segment in line.segments:
                    self.letters[segment.style] += len(segment.text)
            if is_uniform(block) and (len(self.uses) < _MOST_LOOKS or look(block) in self.uses):
                use = self.uses.setdefault(look(block), Use())
                use.blocks += 1
                use.short += len(block.lines) <= 2 and not block.lines[-1].text.endswith(
                    (".", ",", ";")
                )
                use.apart += not block.beside and space_above(block) > 1.6
                use.leading += block.below is not None and is_prose(block.below)
                use.listed += self.lists(block)

    def lists(self, block: Block) -> bool:
        return len(block.lines) <= 4 and bool(self.entries) and _entry(block.text) in self.entries

    @cached_property
    def body(self) -> Style:
        styles = +self.prose or self.letters
        return styles.most_common(1)[0][0] if styles else _PLAIN

    @cached_property
    def total(self) -> int:
        return max(self.letters.total(), 1)

    @cached_property
    def has_code(self) -> bool:
        share = sum(count for style, count in self.letters.items() if style.fixed) / self.total
        return 0.005 < share < 0.8

    @cached_property
    def heading_sizes(self) -> list[float]:
        """Of the recurring styles that stand out and stand apart, from the largest."""
        counts = Counter[float]()
        for (style, _, _), use in self.uses.items():
            if style.size > self.body.size * 1.05:
                counts[style.size] += min(use.short, use.apart)
        return sorted((size for size, count in counts.items() if count > 2), reverse=True)

    @cached_property
    def numbers_headings(self) -> bool:
        large = [
            (bool(kind), min(use.short, use.apart))
            for (style, _, kind), use in self.uses.items()
            if style.size > self.body.size * 1.05
        ]
        return sum(count for numbered, count in large if numbered) > sum(n for _, n in large) / 3


def look(block: Block) -> Look:
    first = block.lines[0]
    return first.style, in_capitals(unnumbered(first.text)), numbering(first.text)


def is_uniform(block: Block) -> bool:
    """Whether its first line is all of a piece, but for numbering, code and footnote marks."""
    line = block.lines[0]
    other = sum(len(own.text) for own in line.segments if not is_like(own.style, line.style))
    return other <= max(len(line.text) * 0.15, len(line.text) - len(unnumbered(line.text)), 2)


def is_like(style: Style, main: Style) -> bool:
    """Small capitals, and code or italics within a heading, are of a piece with it."""
    if style == main or style.fixed:
        return True
    return (
        style.bold == main.bold
        and style.underlined == main.underlined
        and (main.bold or style.italic == main.italic)
        and 0.75 < style.size / main.size < 1.3
    )


def space_above(block: Block) -> float:
    """From baseline to baseline, in ems of the smaller line."""
    first, above = block.lines[0], block.above
    if above is None or above.role == "running":
        return 99.0
    return (first.top - above.bottom) / min(first.style.size, above.style.size) + 1


def space_below(block: Block) -> float:
    last, below = block.lines[-1], block.below
    if below is None or below.role == "running":
        return 99.0
    return (below.top - last.bottom) / min(last.style.size, below.style.size) + 1


def _entry(text: str) -> str:
    return bare(text).replace(" ", "")[:_ENTRY_LETTERS]
