"""A template: a publisher's styles, and an outline that its documents share."""

from dataclasses import dataclass, replace
from random import Random

from templateleak_core.titles.prospectuses.wording import LANGUAGES, Language, heading

Colour = tuple[float, float, float]
BLACK, WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
_ACCENTS = [(0.0, 0.2, 0.55), (0.6, 0.05, 0.1), (0.0, 0.45, 0.4), (0.9, 0.45, 0.0), (0.4, 0.4, 0.4)]
# The numbering at each of four depths, shown by its first number. Repeats are drawn more often.
_NUMBERINGS = [
    *[("", "", "", "")] * 5,
    ("1.", "1.1", "1.1.1", ""),
    ("1.", "1.1", "", ""),
    ("1.", "", "", ""),
    ("I.", "A.", "1.", "a."),
    ("I.", "A.", "1.", "a."),
    ("I -", "1 -", "", ""),
    ("I.", "1.1", "•", ""),
    ("I.", "•", "", ""),
    ("part", "", "•", ""),
    ("", "•", "", ""),
    ("part", "1.", "(a)", ""),
    ("part", "", "", ""),
    ("", "A.", "", "(a)"),
]


@dataclass(frozen=True)
class TextStyle:
    """How a piece of text is set."""

    serif: bool
    size: float
    bold: bool = False
    italic: bool = False
    colour: Colour = BLACK
    underlined: bool = False
    centred: bool = False
    decoration: str = ""
    """`rule` for a line below the text, `band` for a fill behind it, or empty."""

    @property
    def font(self) -> str:
        weight = "Bold" * self.bold
        if self.serif:
            return f"Times-{weight + 'Italic' * self.italic or 'Roman'}"
        return f"Helvetica-{weight}{'Oblique' * self.italic}".rstrip("-")


@dataclass(frozen=True)
class Level:
    """How the headings of one depth are set."""

    style: TextStyle
    case: str
    """`upper`, `title` or empty."""
    numbering: str
    ending: str
    indent: float
    """In ems of the body text."""
    before: float
    """The space above, in lines, beyond that between paragraphs."""
    after: float


@dataclass(frozen=True)
class Design:
    language: Language
    body: TextStyle
    accent: Colour
    levels: list[Level]
    leading: float
    """The distance between baselines, in ems."""
    spacing: float
    """The space between paragraphs, in lines."""
    layout: str
    """`plain` or `columns`; or the deepest headings stand in the `margin`, or are `run-in`."""
    part: str
    """The word before a chapter's number, such as "Section"."""
    has_cover: bool
    has_contents: bool
    has_header: bool
    has_footnotes: bool
    outline: list[tuple[int, str]]
    """Each heading's level, from 0, and its text."""


def design(seed: int, language: str) -> Design:
    """Draw a random template in `en` or `fr`."""
    rng, words = Random(f"{seed} {language}"), LANGUAGES[language]
    numberings = rng.choice(_NUMBERINGS)
    filing = numberings[1] == "A." and rng.random() < 0.6  # Double-spaced, as for a regulator.
    body = TextStyle(
        filing or rng.random() < 0.4, 12 if filing else rng.choice([7.5, 8, 9, 9, 10, 10, 10, 11])
    )
    accent = BLACK if filing else rng.choice([BLACK] * 4 + _ACCENTS)
    spacing, flat = 0 if filing else rng.choice([0.4, 0.6, 1, 1]), filing or rng.random() < 0.45
    levels = [
        _level(rng, depth, body, accent, numberings[depth], spacing, flat=flat)
        for depth in range(rng.choice([1, 2, 2, 3, 3, 4]) if not filing else 4)
    ]
    if filing:
        levels = [replace(levels[k], indent=3 * k, before=0, after=0.5) for k in range(4)]
    outline, depth = list[tuple[int, str]](), 0
    for _ in range(rng.randint(18, 36)):
        outline.append((depth, heading(words, rng)))
        depth = min(
            rng.choice([0, max(depth - 1, 0), depth, depth, depth + 1, depth + 1]), len(levels) - 1
        )
    return Design(
        words,
        body,
        accent,
        levels,
        2.3 if filing else rng.uniform(1.12, 1.35),
        spacing,
        "plain"
        if filing
        else rng.choice(["plain"] * 5 + ["columns"] * 2 + ["margin", "run-in", "run-in"]),
        rng.choice(words.parts),
        rng.random() < 0.6,
        rng.random() < 0.4,
        rng.random() < 0.6,
        filing or rng.random() < 0.2,
        outline,
    )


def _level(
    rng: Random,
    depth: int,
    body: TextStyle,
    accent: Colour,
    numbering: str,
    spacing: float,
    *,
    flat: bool,
) -> Level:
    """Draw the headings' style at one depth. A `flat` design keeps them near the body's size."""
    scales: list[list[float]] = (
        [[1, 1, 1.1, 1.2], [1], [1], [1]]
        if flat
        else [[1.3, 1.5, 1.8, 2.4], [1, 1.1, 1.2], [1, 1.1], [1]]
    )
    size = round(body.size * rng.choice(scales[depth]), 1)
    bold = rng.random() < (0.7 if size > body.size else (0.95, 0.75, 0.5, 0.3)[depth])
    italic = rng.random() < (0.02, 0.12, 0.35, 0.5)[depth]
    colour = accent if rng.random() < 0.7 else BLACK
    underlined = rng.random() < 0.12 or not (
        bold or italic or size > body.size or colour != BLACK or numbering
    )
    labelled = numbering == "•" and not (bold or italic or underlined)
    decoration = (
        rng.choice(["", "", "rule", "band"]) if rng.random() < (1, 0.3, 0, 0)[depth] else ""
    )
    serif = body.serif if rng.random() < 0.85 else not body.serif
    centred = depth == 0 and rng.random() < 0.3
    return Level(
        TextStyle(serif, size, bold, italic, colour, underlined, centred, decoration),
        "upper" if rng.random() < (0.65, 0.2, 0.05, 0)[depth] else rng.choice(["", "", "title"]),
        numbering,
        rng.choice([":", " :"])
        if labelled or (depth and rng.random() < 0.25)
        else "." * (rng.random() < 0.15),
        rng.choice([0, 0, 0, 1.5 * depth]),
        rng.choice([0, 0.5, 1]) if depth < 2 else rng.choice([0, 0, 0.3]),
        rng.choice([0, spacing / 2, spacing, spacing]),
    )
