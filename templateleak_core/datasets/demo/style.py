"""How one demo form looks: its fonts, its colour, and the way that it marks its fields."""

from colorsys import hls_to_rgb
from dataclasses import dataclass
from random import Random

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
