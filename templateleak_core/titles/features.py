"""The features of a segment: Hercig and Král's, and those relative to the document's body text.

A feature is a string that starts with its group's name. These are the keys of every saved model,
and must not change. The classifier is linear, so each relative feature is also crossed with how
prominent the text is, after a `|`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import add

from templateleak_core.titles.blocks import (
    MAX_TITLE_LINES,
    Block,
    Page,
    in_capitals,
    is_centred,
    is_prose,
)
from templateleak_core.titles.layout import RUNNING, Line, Segment, Style
from templateleak_core.titles.numbering import is_numbering, numbering, unnumbered
from templateleak_core.titles.profile import (
    Profile,
    Usage,
    appearance,
    is_similar_style,
    is_uniform,
    space_above,
    space_below,
)

MIN_COUNTS = {"ChN1": 3, "ChN2": 3, "FO": 2, "LO": 2, "FTU": 1001}
"""For these groups, how often a feature must occur in the training data to get a weight."""
SIZE_BINS = 12
SIZE_PREFIX = "FS:"
_EMPTY_LINE = 1.7
"""A PDF has no empty lines, so this many ems between baselines stand for one."""
_SIZES = (0.8, 0.96, 1.04, 1.15, 1.3, 1.6, 2.0)
_SPACES = (0.85, 1.12, 1.35, 1.7, 2.2, 3.2, 6, 30)
_RARITIES = (0.002, 0.01, 0.05, 0.2)
_SHARES = (0.15, 0.4, 0.65, 0.85)
_CAPTION = re.compile(
    r"(fig(ure)?|tab(le(au)?)?|chart|graph(ique)?|listing|source|ex[ae]mple)\b\.?\s*[\dA-Z:]", re.I
)
RARELY_TITLES = ("wording:paragraph", "weight:code|plain", "weight:code|small", "size:0|small")
"""Features of text that is plentiful, and hardly ever a title."""


def segment_features(page: Page, profile: Profile) -> Iterator[list[str]]:
    """Yield each segment's features of every group. The first is its exact font size."""
    relative = relative_features(page, profile)
    return (a + b for a, b in zip(paper_features(page), relative, strict=True))


def paper_features(page: Page) -> Iterator[list[str]]:
    """Yield each segment's features. The first is its exact size, which training puts in bins."""
    placed = [
        (
            segment,
            line is block.lines[0] and space_above(block) > _EMPTY_LINE,
            line is block.lines[-1] and space_below(block) > _EMPTY_LINE,
        )
        for block in page.blocks
        for line in block.lines
        for segment in line.segments
    ]
    around: list[Segment | None] = [None, None, *(segment for segment, _, _ in placed), None]
    for place, (segment, empty_before, empty_after) in enumerate(placed, 2):
        text, style = segment.text.strip(), segment.style
        flags = {
            "B:bold": style.bold,
            "B:italic": style.italic,
            "B:capitals": text.isupper(),
            "B:capital first": text[:1].isupper(),
            "B:numbered": numbering(text) not in ("", "bullet"),
            "B:empty before": empty_before,
            "B:empty after": empty_after,
        }
        found = [f"{SIZE_PREFIX}{style.size}", *(name for name, holds in flags.items() if holds)]
        found += ["ChN1:" + letter for letter in set(text)]
        found += ["ChN2:" + pair for pair in set(map(add, text, text[1:]))]
        found += [f"FO:{_shape(text[:3])}", f"LO:{_shape(text[-3:])}", *_font_words(style.font)]
        for step in (-2, -1, 1):
            position = size = font = "missing"
            if other := around[place + step]:
                position = _compare(segment.left, other.left, 1)
                size = _compare(style.size, other.style.size, 0.05)
                font = "equal" if other.style.font == style.font else "different"
            found.append(f"P:{step} {position}")
            if step != -2:
                found += [f"FSD:{step} {size}", f"FTD:{step} {font}"]
        yield found


def size_bin(feature: str, edges: Sequence[float]) -> str:
    """Turn a size feature, `FS:10.5`, into its bin, `FS:bin 7`. Return any other as it is."""
    if not feature.startswith(SIZE_PREFIX):
        return feature
    return f"{SIZE_PREFIX}bin {bisect_right(edges, float(feature.removeprefix(SIZE_PREFIX)))}"


def _shape(text: str) -> str:
    return "".join(
        "A" if c.isupper() else "a" if c.islower() else "1" if c.isdigit() else c for c in text
    )


def _compare(value: float, other: float, tolerance: float) -> str:
    return "equal" if abs(value - other) <= tolerance else "lower" if value < other else "greater"


@lru_cache(maxsize=1024)
def _font_words(font: str) -> list[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", font)
    return [f"FTU:{word}" for word in sorted({word.lower() for word in words})]


def relative_features(page: Page, profile: Profile) -> Iterator[list[str]]:
    """Yield each segment's features. All of a block's share theirs, except a run-in heading's."""
    body = profile.body
    if page.body and profile.prose[page.body] > profile.total_letters / 25:
        body = page.body
    for block in page.blocks:
        first = block.lines[0]
        eligible = is_uniform(block) and len(block.lines) <= MAX_TITLE_LINES
        shared = _block_features(block, page, profile, body) if eligible else ["wording:paragraph"]
        run_in = run_in_length(first)
        for line in block.lines:
            for place in range(len(line.segments)):
                if not eligible and line is first and place < run_in:
                    yield _run_in_features(block, run_in, page, profile, body)
                else:
                    yield shared


def run_in_length(line: Line) -> int:
    """Return how many of a line's first segments stand out, as a run-in heading does, or 0."""
    segments = line.segments
    start = int(len(segments) > 1 and is_numbering(segments[0].text.strip()))
    main = segments[start].style
    for k in range(start, len(segments)):
        if not is_similar_style(segments[k].style, main):
            return k if _emphasis(main) > _emphasis(segments[k].style) else 0
    return 0


def _emphasis(style: Style) -> tuple[bool, bool, bool, float]:
    return style.bold, style.underlined, style.italic, style.size


def _block_features(block: Block, page: Page, profile: Profile, body: Style) -> list[str]:
    first, text = block.lines[0], block.text
    style, capitals, kind = appearance(block)
    names = [
        *_style_features(style, capitals, body, profile),
        *_text_features(text),
        *_position_features(block, page, body),
        f"numbering:{kind}",
        f"wording:lines {len(block.lines)}",
        f"weight:rule {first.ruled}",
    ]
    use = profile.uses.get((style, capitals, kind), Usage(1))
    names.append(f"repetition:blocks {_bin(use.blocks, (2, 3, 6))}")
    names.append(f"repetition:a page {_bin(use.blocks / profile.pages, (0.1, 1, 3, 6))}")
    if use.blocks > 2:
        for name, n in (("short", use.short), ("apart", use.apart), ("leading", use.above_prose)):
            names.append(f"repetition:{name} {_bin(n / use.blocks, _SHARES)}")
    names += ["repetition:slotted"] * first.in_header_slot
    if len(profile.entries) > 3:
        often_listed = _bin(use.listed / use.blocks, (0.1, 0.5))
        names.append(f"repetition:listed {profile.in_contents(block)} {often_listed}")
    prominence = _prominence(style, capitals, body, first.ruled)
    numbered = kind not in ("", "bullet")
    # A manual's bookmarks leave out its lesser headings, and a prospectus's labels do not.
    manual = f"manual {profile.has_code} {prominence}"
    return [
        *names,
        *(f"{name}|{prominence}" for name in names),
        *(f"{name}|{manual}" for name in names if name.startswith(("size:", "repetition:listed"))),
        f"numbering:{kind}|{manual}",
        f"weight:underlined {style.underlined}|{manual}",
        f"numbering:{numbered} of {profile.has_numbered_headings}|{manual}",
    ]


def _run_in_features(
    block: Block, run_in: int, page: Page, profile: Profile, body: Style
) -> list[str]:
    segments = block.lines[0].segments[:run_in]
    text = "".join(segment.text for segment in segments).strip()
    style, capitals = segments[-1].style, in_capitals(text)
    prominence = _prominence(style, capitals, body, "")
    gap = block.lines[0].segments[run_in].left - segments[-1].right
    names = [
        f"weight:{prominence}",
        f"numbering:{numbering(text)} {prominence}",
        f"spacing:above {_bin(space_above(block) / page.leading, _SPACES)}",
        f"spacing:gap {_bin(gap / style.size, (0.6,))}",
        *_text_features(text),
    ]
    names += ["repetition:listed"] * profile.in_contents(
        Block([Line(segments, text, style, 0, 0, 0)])
    )
    rest = len(block.text) - len(text)
    names += [
        f"wording:followed by {_bin(rest, (20, 60))}",
        f"weight:underlined {style.underlined}",
    ]
    return [f"{name}|lead{more}" for name in names for more in ("", f" {profile.has_code}")]


def _prominence(style: Style, capitals: bool, body: Style, ruled: str) -> str:
    """Return how a style compares with the body's: large, small, strong, weak or plain."""
    ratio = style.size / body.size
    if ratio > 1.12:
        return "large"
    if ratio < 0.88:
        return "small"
    if (style.bold and not body.bold) or style.underlined or ruled == "band":
        return "strong"
    other = style.font != body.font and not style.monospace
    return "weak" if other or capitals or style.colour != body.colour or ratio > 1.04 else "plain"


def _style_features(style: Style, capitals: bool, body: Style, profile: Profile) -> Iterator[str]:
    yield f"size:{_bin(style.size / body.size, _SIZES)}"
    yield f"size:rank {min(sum(size > style.size + 0.3 for size in profile.heading_sizes), 4)}"
    yield f"colour:differs {style.colour != body.colour}"
    yield f"repetition:letters {_bin(profile.letters[style] / profile.total_letters, _RARITIES)}"
    flags = {
        "bold": style.bold and not body.bold,
        "italic": style.italic and not body.italic,
        "underlined": style.underlined,
        "capitals": capitals,
        "code": style.monospace and not body.monospace,
        "other font": style.font != body.font,
    }
    yield from (f"weight:{name}" for name, holds in flags.items() if holds)


def _text_features(text: str) -> Iterator[str]:
    rest = unnumbered(text)
    words, start, end = rest.split(), rest[:1], rest[-1:]
    yield f"wording:words {_bin(len(words), (1, 2, 4, 8, 13, 20, 30))}"
    yield f"wording:starts {_letter_kind(start)}"
    yield f"wording:ends {end if end in '.:;,?)' else _letter_kind(end.lower())}"
    yield from ["wording:numbered label"] * (end == ":" and rest != text and len(words) < 9)
    yield f"wording:letters {_bin(sum(map(str.isalpha, rest)) / max(len(rest), 1), (0.5, 0.72))}"
    long = [word for word in words if len(word) > 3]
    yield from ["wording:title case"] * (len(long) > 1 and all(word[0].isupper() for word in long))
    yield from ["wording:caption"] * bool(_CAPTION.match(text))
    yield from ["wording:two parts"] * bool(re.search(r"\w\s?[:.]\s+\w", rest))


def _position_features(block: Block, page: Page, body: Style) -> Iterator[str]:
    first, last = block.lines[0], block.lines[-1]
    above, below = space_above(block) / page.leading, space_below(block) / page.leading
    start, end = first.column
    yield f"spacing:above {_bin(above, _SPACES)}"
    yield f"spacing:below {_bin(below, _SPACES)}"
    yield f"spacing:nearer {_bin(above / max(below, 0.1), (0.8, 1.1))}"
    indent = _bin((first.left - start) / body.size, (0.6, 2.5, 6, 14))
    yield f"spacing:indent {'centred' if is_centred(first) else indent}"
    yield f"spacing:reaches {_bin((last.right - start) / max(end - start, 1), (0.5, 0.9))}"
    yield f"spacing:height {_bin(first.baseline / page.height, (0.07, 0.88))}"
    yield f"spacing:first page {page.number == 1}, prose {page.body is not None}"
    if beside := block.beside:
        prose = len(beside) == 1 and is_prose(beside[0])
        leads = first.left < beside[0].left
        yield f"spacing:beside {min(len(beside), 2)}, first {leads}, prose {prose}"
        yield f"spacing:beside, ruled {bool(first.ruled)}"
    for side, line, other in (("over", first, block.above), ("under", last, block.below)):
        if other and other.role != RUNNING:
            kind = _neighbour_kind(other.style, line.style, body)
            yield f"spacing:{side} {kind}, prose {is_prose(other)}"
            yield f"size:{side} {_bin(other.style.size / line.style.size, (0.95, 1.05))}"
    if block.above:
        mark = block.above.text[-1]
        yield f"wording:after {mark if mark in '.:,;' else 'word'}"
    if block.below:
        yield f"wording:before lower {block.below.text[0].islower()}"
        yield f"numbering:before {numbering(block.below.text) == numbering(first.text) != ''}"


def _neighbour_kind(neighbour: Style, style: Style, body: Style) -> str:
    if neighbour == style:
        return "same"
    return "body" if neighbour == body else "code" if neighbour.monospace else "other"


def _letter_kind(letter: str) -> str:
    if letter.isalpha():
        return "upper" if letter.isupper() else "lower"
    return "digit" if letter.isdigit() else "sign"


def _bin(value: float, edges: Sequence[float]) -> int:
    return bisect_right(edges, value)
