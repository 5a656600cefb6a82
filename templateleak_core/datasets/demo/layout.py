"""Style and lay out the demo's pages: headings, prose, fields, tables, check boxes and signatures.

Units are points, from the top left of a US Letter page.
"""

from collections.abc import Iterable, Sequence
from colorsys import hls_to_rgb
from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random
from typing import Literal

from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfmetrics import stringWidth

from templateleak_core.datasets.demo.wording import Label, Section, Wording

_FONTS = {
    "Helvetica": ("Helvetica-Bold", "Helvetica-BoldOblique", "Times-Bold"),
    "Times-Roman": ("Times-Bold", "Times-BoldItalic", "Helvetica-Bold"),
    "Courier-Bold": ("Courier-Bold",),
}
"""Each font for labels, with the fonts for headings that suit it."""
_LABEL_PLACES = {
    "box": ("above", "left", "inside"),
    "rounded": ("above", "left"),
    "shaded": ("above", "left", "inside"),
    "tray": ("above", "left"),
    "line": ("above", "left", "below"),
    "dots": ("above", "left", "below"),
    "dashes": ("left", "below"),
    "none": ("left",),
}
"""Each way to mark a text field, with the places where its label can go."""
WIDTH, HEIGHT = 612, 792
SMALL_PRINT_SIZE = 7.5
_TOP, _BOTTOM = 114, 722
_GAP, _MAX_GAP = 10, 30
_SHIFT = 26
"""More than a bin at B = 32, so moving or shrinking a field by this changes its layout token."""


@dataclass(frozen=True)
class Style:
    """One form's look. Lengths are in points."""

    font: str
    bold_font: str
    font_size: float
    colour: tuple[float, float, float]
    margin: int
    header: str
    logo: str
    heading: str
    numbered: bool
    capitals: bool
    field_mark: str
    label_place: str
    check_mark: str
    table_mark: str
    row_height: int
    check_size: int
    line_width: float
    padding: tuple[float, float, float, float]
    """How far a fillable field lies inside its printed mark: left, top, right and bottom.

    As on real forms, this is the author's habit, and a form that is not filled in does not show
    it. A detector then gets it right only by remembering the form.
    """
    check_padding: float
    """How far a fillable check box reaches beyond its printed mark."""


def new_style(rng: Random) -> Style:
    (font,) = rng.choices(list(_FONTS), weights=(5, 4, 1))
    mark, height = rng.choice(list(_LABEL_PLACES)), rng.randint(20, 26)
    saturation = rng.choice((0, 0.45, 0.6, 0.75, 0.75))
    top, bottom = rng.choice(((0, 0), (0, 0), (0.4, 0), (0.4, 0), (0.2, 0.2), (0, 0.35)))
    if mark in ("line", "dots", "dashes") and bottom:
        top, bottom = top + bottom, 0  # What is written on a line rests on it.
    return Style(
        font=font,
        bold_font=rng.choice(_FONTS[font]),
        font_size=rng.choice((9, 9.5, 10)) + {"Times-Roman": 1, "Courier-Bold": -0.5}.get(font, 0),
        colour=hls_to_rgb(rng.random(), rng.uniform(0.2, 0.33), saturation),
        margin=rng.randint(34, 66),
        header=rng.choice(("band", "rule", "centred", "boxed", "tinted", "tab")),
        logo=rng.choice(("disc", "square", "ring", "bars")),
        heading=rng.choice(("solid", "tinted", "underlined", "plain", "marker")),
        numbered=rng.random() < 0.5,
        capitals=rng.random() < 0.4,
        field_mark=mark,
        label_place=rng.choice(_LABEL_PLACES[mark]),
        check_mark=rng.choice(("box", "rounded", "circle", "shaded")),
        table_mark=rng.choice(("box", "box", "line", "dots", "shaded")),
        row_height=height,
        check_size=rng.randint(11, 14),
        line_width=rng.choice((0.5, 0.7, 1.0)),
        padding=(rng.choice((0, 2, 8)), top * height, rng.choice((0, 2, 12)), bottom * height),
        check_padding=rng.choice((0, 1.5, 3)),
    )


@dataclass(frozen=True)
class Item:
    """One thing on a page. For a field, the rectangle is that of its printed mark."""

    role: Literal[
        "heading", "prose", "small print", "caption", "office", "text", "cell", "check", "signature"
    ]
    x: float
    y: float
    width: float
    height: float
    label: str = ""
    value: str = ""
    """The kind of value that is filled in."""

    @property
    def is_field(self) -> bool:
        return self.role in ("text", "cell", "check", "signature")


Items = tuple[Item, ...]


def form_pages(wording: Wording, style: Style, count: int, rng: Random) -> list[Items]:
    """Lay out the form on `count` pages, one or two. Sections that do not fit are left out."""
    topical, general = wording.topical, wording.general
    contents = [[wording.contact, *topical, *general]]
    if count == 2:
        contents = [[wording.contact, *topical[:2], *general[:1]], [*topical[2:], *general[1:]]]
    pages = []
    for page, sections in enumerate(contents):
        opening = [_prose(wording.introduction, style, 0)] if page == 0 else []
        ending = [_section(wording.closings[page], style, rng)]
        if page == 0 and wording.small_print:
            ending.append(_prose(wording.small_print, style, 0, small=True))
        for section in sections:
            block = _section(section, style, rng)
            if _spare_height([*opening, block, *ending]) >= 0:
                opening.append(block)
        pages.append(_stacked([*opening, *ending]))
    return _numbered(pages) if style.numbered else pages


def instructions_page(wording: Wording, style: Style, rng: Random) -> Items:
    return _stacked([_section(section, style, rng) for section in wording.guide])


def slightly_revised(items: Items, rng: Random) -> Items:
    """Shorten up to a tenth of the fields, which keeps the layout similarity at 0.8 or more."""
    return _shortened(items, rng.randint(1, max(_count_fields(items) // 10, 1)), HEIGHT, rng)


def much_revised(items: Items, notice: str, style: Style, rng: Random) -> Items:
    """Insert a notice that pushes the last sections down, and shorten some fields above it.

    From a sixth to three tenths of the fields change, so the layout similarity is 0.5 to 0.8.
    """
    fields = _count_fields(items)
    wanted = rng.randint(fields // 6 + 1, fields * 3 // 10)

    def fields_below(y: float) -> int:
        return _count_fields(item for item in items if item.y >= y)

    cut = min(i.y for i in items if i.role == "heading" and fields_below(i.y) <= wanted)
    shortened = _shortened(items, wanted - fields_below(cut), cut, rng)
    moved = (replace(item, y=item.y + _SHIFT) if item.y >= cut else item for item in shortened)
    return (*moved, *_prose(notice, style, cut))


def _count_fields(items: Iterable[Item]) -> int:
    return sum(item.is_field for item in items)


def _shortened(items: Items, count: int, above: float, rng: Random) -> Items:
    wide = [item for item in items if item.role == "text" and item.width > 100 and item.y < above]
    chosen = rng.sample(wide, min(count, len(wide)))
    return tuple(
        replace(item, width=item.width - max(_SHIFT, item.width // 5)) if item in chosen else item
        for item in items
    )


def _height(block: Sequence[Item]) -> float:
    return max(item.y + item.height for item in block)


def _spacer(y: float) -> Item:
    """Return an empty line that extends its section to y, for labels under the last fields."""
    return Item("prose", 0, y, 0, 0)


def _spare_height(blocks: Sequence[Sequence[Item]]) -> float:
    return _BOTTOM - _TOP - sum(_height(block) + _GAP for block in blocks)


def _stacked(blocks: Sequence[Sequence[Item]]) -> Items:
    """Put the blocks one under another, and share the spare height between them."""
    gap = min(_GAP + _spare_height(blocks) // len(blocks), _MAX_GAP)
    items, y = list[Item](), float(_TOP)
    for block in blocks:
        items += [replace(item, y=item.y + y) for item in block]
        y += _height(block) + gap
    return tuple(items)


def _numbered(pages: Sequence[Items]) -> list[Items]:
    headings = [item for page in pages for item in page if item.role == "heading"]
    numbered = {
        item: replace(item, label=f"{number}. {item.label}")
        for number, item in enumerate(headings, 1)
    }
    return [tuple(numbered.get(item, item) for item in page) for page in pages]


def _section(section: Section, style: Style, rng: Random) -> list[Item]:
    """Lay out one section, with its heading at y = 0."""
    left, span = style.margin, WIDTH - 2 * style.margin
    items = [Item("heading", left, 0, span, 16, section.heading)]
    for paragraph in section.paragraphs:
        items += _prose(paragraph, style, _height(items) + 6)
    y = _height(items) + 6
    if section.kind in ("fields", "office"):
        items += _fields(section, style, y, rng)
    elif section.kind == "table":
        items += _table(section.labels, style, y, rng)
    elif section.kind == "choices":
        items += _choices(section.labels, style, y, rng)
    elif section.kind == "remarks":
        items.append(Item("text", left, y, span, rng.randint(32, 56)))
    elif section.kind == "signature":
        signed, dated = section.labels
        width, row = rng.randint(220, 300), style.row_height
        items.append(Item("signature", left, y + 2, width, row + 10, signed.text))
        date = _labelled_field(dated, style, left + width + 24, y, rng.randint(140, 156))
        items += [replace(date, y=y + 12), _spacer(y + row + 24)]
    return items


def _prose(text: str, style: Style, y: float, *, small: bool = False) -> list[Item]:
    size, span = SMALL_PRINT_SIZE if small else style.font_size, WIDTH - 2 * style.margin
    leading = size + 3
    return [
        Item(
            "small print" if small else "prose", style.margin, y + n * leading, span, leading, line
        )
        for n, line in enumerate(simpleSplit(text, style.font, size, span))
    ]


def _column_edges(style: Style, count: int, rng: Random) -> list[int]:
    """Return the x of each column's left edge, and then of the right margin."""
    weights = [rng.uniform(1, 1.5) for _ in range(count)]
    span = WIDTH - 2 * style.margin
    return [style.margin + round(span * sum(weights[:i]) / sum(weights)) for i in range(count + 1)]


def _labelled_field(label: Label, style: Style, x: float, y: float, width: float) -> Item:
    """Return a text field that, together with its label, starts at (x, y) and is `width` wide."""
    indent, height = 0, style.row_height
    if style.label_place == "left":
        indent = round(stringWidth(f"{label.text}:", style.font, style.font_size)) + 6
    elif style.label_place == "above":
        y += 12
    elif style.label_place == "inside":
        height += 11
    return Item("text", x + indent, y, width - indent, height, label.text, label.value)


def _fields(section: Section, style: Style, y: float, rng: Random) -> list[Item]:
    items, labels = list[Item](), list(section.labels)
    gap = 0 if (style.label_place, style.field_mark) == ("inside", "box") else 12
    while labels:
        across = 2 if style.label_place == "left" else rng.randint(2, 3)
        edges = _column_edges(style, min(across, len(labels)), rng)
        for left, right in pairwise(edges):
            width = right - left - (gap if right < edges[-1] else 0)
            items.append(_labelled_field(labels.pop(0), style, left, y, width))
        y = _height(items) + (14 if style.label_place == "below" else gap / 3)
    if section.kind == "office":
        # They look like fields, but are for a clerk's pen and cannot be filled in on a screen.
        items = [replace(item, role="office") for item in items]
    if style.label_place == "below":
        items.append(_spacer(y - 4))
    return items


def _table(labels: Sequence[Label], style: Style, y: float, rng: Random) -> list[Item]:
    columns = list(zip(pairwise(_column_edges(style, len(labels), rng)), labels, strict=True))
    row = style.row_height
    captions = [Item("caption", a, y, b - a, 15, label.text) for (a, b), label in columns]
    cells = [
        Item("cell", left, y + 15 + line * row, right - left, row, value=label.value)
        for line in range(rng.randint(2, 4))
        for (left, right), label in columns
    ]
    return captions + cells


def _choices(labels: Sequence[Label], style: Style, y: float, rng: Random) -> list[Item]:
    across, indent, size = rng.randint(3, 4), rng.randint(2, 24), style.check_size
    step = (WIDTH - 2 * style.margin - indent) // across
    items = []
    for place, label in enumerate(labels):
        line, column = divmod(place, across)
        x = style.margin + indent + column * step
        items.append(Item("check", x, y + 3 + line * (size + 9), size, size, label.text))
    return items
