"""Lay out the demo's form pages: headings, labelled fields, tables, check boxes and signatures.

Units are points, from the top left of a US Letter page.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

from templateleak_core.demo.kinds import PERSONAL, Kind

WIDTH, HEIGHT = 612, 792
_LOWEST_SECTION = 600


@dataclass(frozen=True)
class Item:
    """`role` is heading, caption, text, cell, check or signature. The last four are fields."""

    role: str
    x: int
    y: int
    width: int
    height: int
    label: str = ""

    @property
    def is_field(self) -> bool:
        return self.role not in ("heading", "caption")


@dataclass(frozen=True)
class Sheet:
    """One page's layout. `style` picks how its header and fields are drawn."""

    margin: int
    style: int
    items: tuple[Item, ...] = ()

    @property
    def fields(self) -> list[Item]:
        return [item for item in self.items if item.is_field]


def new_sheet(kind: Kind, rng: Random, margin: int, style: int, *, first: bool) -> Sheet:
    y, row = rng.randint(104, 128), rng.randint(17, 22)
    opening = (f"{kind.party} details", PERSONAL) if first else ("Further details", kind.labels)
    items: list[Item] = []
    y = _labelled(items, rng, margin, y, row, *opening)
    sections = ["table", "choices", "labelled"]
    rng.shuffle(sections)
    for section in sections:
        if y > _LOWEST_SECTION - 40:
            break
        if section == "table":
            y = _table(items, rng, margin, y, row, kind)
        elif section == "choices":
            y = _choices(items, rng, margin, y, kind)
        else:
            labels = kind.labels if first else PERSONAL
            y = _labelled(items, rng, margin, y, row, "Particulars" if first else "Contact", labels)
    width = rng.randint(190, 290)
    items += [
        Item("heading", margin, y, WIDTH - 2 * margin, 15, "Declaration"),
        Item("signature", margin, y + 22, width, 26, f"Signature of {kind.party.lower()}"),
        Item("text", margin + width + 24, y + 48 - row, rng.randint(90, 170), row, "Date"),
    ]
    return Sheet(margin, style, tuple(items))


def narrowed(sheet: Sheet, count: int, rng: Random) -> Sheet:
    """A revision in which `count` fields are narrower: each by more than a bin at B = 32."""
    wide = [item for item in sheet.fields if item.width >= 60]
    changed = rng.sample(wide, count)
    items = (
        replace(item, width=item.width - max(24, item.width // 4)) if item in changed else item
        for item in sheet.items
    )
    return replace(sheet, items=tuple(items))


def _edges(rng: Random, margin: int, count: int) -> list[int]:
    weights = [rng.uniform(1, 2.2) for _ in range(count)]
    span = WIDTH - 2 * margin
    return [margin + round(span * sum(weights[:i]) / sum(weights)) for i in range(count + 1)]


def _heading(items: list[Item], margin: int, y: int, title: str) -> int:
    items.append(Item("heading", margin, y, WIDTH - 2 * margin, 15, title))
    return y + 22


def _labelled(
    items: list[Item],
    rng: Random,
    margin: int,
    y: int,
    row: int,
    title: str,
    labels: tuple[str, ...],
) -> int:
    y = _heading(items, margin, y, title)
    waiting = list(labels)
    for _ in range(3):
        count = min(rng.randint(2, 3), len(waiting))
        edges = _edges(rng, margin, count) if count else []
        for left, right in pairwise(edges):
            gap = 0 if right == edges[-1] else 10
            items.append(Item("text", left, y + 10, right - left - gap, row, waiting.pop(0)))
        y += row + 16 if count else 0
    return y + rng.randint(6, 14)


def _table(items: list[Item], rng: Random, margin: int, y: int, row: int, kind: Kind) -> int:
    y = _heading(items, margin, y, "Schedule")
    edges = _edges(rng, margin, len(kind.columns))
    columns = list(zip(edges, edges[1:], kind.columns, strict=False))
    items += [Item("caption", left, y, right - left, 14, name) for left, right, name in columns]
    y += 14
    for _ in range(rng.randint(3, 4)):
        items += [Item("cell", left, y, right - left, row) for left, right, _ in columns]
        y += row
    return y + rng.randint(12, 20)


def _choices(items: list[Item], rng: Random, margin: int, y: int, kind: Kind) -> int:
    y = _heading(items, margin, y, kind.question) + 2
    across = rng.randint(2, 4)
    indent, step = rng.randint(0, 30), (WIDTH - 2 * margin) // across - rng.randint(8, 30)
    for place, option in enumerate(kind.options):
        line, column = divmod(place, across)
        items.append(Item("check", margin + indent + column * step, y + line * 21, 11, 11, option))
    return y + -(-len(kind.options) // across) * 21 + rng.randint(4, 12)
