"""Features that set a segment against its own document's body text, so they carry to other styles.

The classifier is linear, so each is also given joined with how far the text stands out.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from templateleak_core.titles.blocks import Block, Page, in_capitals, is_centred, is_prose
from templateleak_core.titles.layout import Line, Style
from templateleak_core.titles.numbering import is_label, numbering, unnumbered
from templateleak_core.titles.profile import (
    Profile,
    Use,
    is_like,
    is_uniform,
    look,
    space_above,
    space_below,
)

_SIZES = (0.8, 0.96, 1.04, 1.15, 1.3, 1.6, 2.0)
_SPACES = (0.85, 1.12, 1.35, 1.7, 2.2, 3.2, 6, 30)
_RARITIES = (0.002, 0.01, 0.05, 0.2)
_SHARES = (0.15, 0.4, 0.65, 0.85)
_CAPTION = re.compile(
    r"(fig(ure)?|tab(le(au)?)?|chart|graph(ique)?|listing|source|ex[ae]mple)\b\.?\s*[\dA-Z:]", re.I
)
DULL = ("wording:paragraph", "weight:code|plain", "weight:code|small", "size:0|small")
"""Features of text that is plentiful, and hardly ever a title."""
_LONGEST = 4
"""A block with more lines is no title."""


def is_candidate(block: Block) -> bool:
    first = block.lines[0]
    return not first.role and any(
        map(str.isalpha, block.text if len(block.lines) < 3 else first.text)
    )


def relative_features(page: Page, profile: Profile) -> Iterator[list[str]]:
    """For each segment."""
    body = (
        page.body if page.body and profile.prose[page.body] > profile.total / 25 else profile.body
    )
    for block in page.blocks:
        whole, first = is_uniform(block) and len(block.lines) <= _LONGEST, block.lines[0]
        shared = _of_block(block, page, profile, body) if whole else ["wording:paragraph"]
        lead = lead_of(first)
        for line in block.lines:
            for place in range(len(line.segments)):
                if not whole and line is first and place < lead:
                    yield _of_lead(block, lead, page, profile, body)
                else:
                    yield shared


def lead_of(line: Line) -> int:
    """How many of its first segments stand out from the rest, as a run-in heading does."""
    segments = line.segments
    start = int(len(segments) > 1 and is_label(segments[0].text.strip()))
    main = segments[start].style
    unlike = (k for k in range(start, len(segments)) if not is_like(segments[k].style, main))
    count = next(unlike, 0)
    return count if count and _stress(main) > _stress(segments[count].style) else 0


def _stress(style: Style) -> tuple[bool, bool, bool, float]:
    return style.bold, style.underlined, style.italic, style.size


def _of_block(block: Block, page: Page, profile: Profile, body: Style) -> list[str]:
    first, text = block.lines[0], block.text
    style, capitals, kind = look(block)
    own = [
        *_of_style(style, capitals, body, profile),
        *_of_text(text),
        *_of_place(block, page, body),
    ]
    own += [f"numbering:{kind}", f"wording:lines {len(block.lines)}", f"weight:rule {first.ruled}"]
    use = profile.uses.get((style, capitals, kind), Use(1))
    own.append(f"repetition:blocks {_bin(use.blocks, (2, 3, 6))}")
    own.append(f"repetition:a page {_bin(use.blocks / profile.pages, (0.1, 1, 3, 6))}")
    if use.blocks > 2:
        for name in ("short", "apart", "leading"):
            own.append(f"repetition:{name} {_bin(getattr(use, name) / use.blocks, _SHARES)}")
    own += ["repetition:slotted"] * first.slotted
    if len(profile.entries) > 3:
        own.append(
            f"repetition:listed {profile.lists(block)} {_bin(use.listed / use.blocks, (0.1, 0.5))}"
        )
    stands = _standing(style, capitals, body, first.ruled)
    numbered = kind not in ("", "bullet")
    # A manual's bookmarks leave out its lesser headings, and a prospectus's gold does not.
    manual = f"manual {profile.has_code} {stands}"
    return [
        *own,
        *(f"{feature}|{stands}" for feature in own),
        *(
            f"{feature}|{manual}"
            for feature in own
            if feature.startswith(("size:", "repetition:listed"))
        ),
        f"numbering:{kind}|{manual}",
        f"weight:underlined {style.underlined}|{manual}",
        f"numbering:{numbered} of {profile.numbers_headings}|{manual}",
    ]


def _of_lead(block: Block, lead: int, page: Page, profile: Profile, body: Style) -> list[str]:
    segments = block.lines[0].segments[:lead]
    text = "".join(segment.text for segment in segments).strip()
    style, capitals = segments[-1].style, in_capitals(text)
    stands = _standing(style, capitals, body, "")
    gap = block.lines[0].segments[lead].left - segments[-1].right
    own = [
        f"weight:{stands}",
        f"numbering:{numbering(text)} {stands}",
        f"spacing:above {_bin(space_above(block) / page.leading, _SPACES)}",
        f"spacing:gap {_bin(gap / style.size, (0.6,))}",
        *_of_text(text),
    ]
    own += ["repetition:listed"] * profile.lists(Block([Line(segments, text, style, 0, 0, 0)]))
    rest = len(block.text) - len(text)
    own += [f"wording:followed by {_bin(rest, (20, 60))}", f"weight:underlined {style.underlined}"]
    return [f"{feature}|lead{more}" for feature in own for more in ("", f" {profile.has_code}")]


def _standing(style: Style, capitals: bool, body: Style, ruled: str) -> str:
    ratio = style.size / body.size
    if ratio > 1.12:
        return "large"
    if ratio < 0.88:
        return "small"
    if (style.bold and not body.bold) or style.underlined or ruled == "band":
        return "strong"
    other = style.font != body.font and not style.fixed
    return "weak" if other or capitals or style.colour != body.colour or ratio > 1.04 else "plain"


def _of_style(style: Style, capitals: bool, body: Style, profile: Profile) -> Iterator[str]:
    yield f"size:{_bin(style.size / body.size, _SIZES)}"
    yield f"size:rank {min(sum(size > style.size + 0.3 for size in profile.heading_sizes), 4)}"
    yield f"colour:differs {style.colour != body.colour}"
    yield f"repetition:letters {_bin(profile.letters[style] / profile.total, _RARITIES)}"
    flags = {
        "bold": style.bold and not body.bold,
        "italic": style.italic and not body.italic,
        "underlined": style.underlined,
        "capitals": capitals,
        "code": style.fixed and not body.fixed,
        "other font": style.font != body.font,
    }
    yield from (f"weight:{name}" for name, holds in flags.items() if holds)


def _of_text(text: str) -> Iterator[str]:
    rest = unnumbered(text)
    words, start, end = rest.split(), rest[:1], rest[-1:]
    yield f"wording:words {_bin(len(words), (1, 2, 4, 8, 13, 20, 30))}"
    yield f"wording:starts {_kind(start)}"
    yield f"wording:ends {end if end in '.:;,?)' else _kind(end.lower())}"
    yield from ["wording:numbered label"] * (end == ":" and rest != text and len(words) < 9)
    yield f"wording:letters {_bin(sum(map(str.isalpha, rest)) / max(len(rest), 1), (0.5, 0.72))}"
    long = [word for word in words if len(word) > 3]
    yield from ["wording:title case"] * (len(long) > 1 and all(word[0].isupper() for word in long))
    yield from ["wording:caption"] * bool(_CAPTION.match(text))
    yield from ["wording:two parts"] * bool(re.search(r"\w\s?[:.]\s+\w", rest))


def _of_place(block: Block, page: Page, body: Style) -> Iterator[str]:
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
    for side, own, other in (("over", first, block.above), ("under", last, block.below)):
        if other and other.role != "running":
            kind = (
                "same"
                if other.style == own.style
                else "body"
                if other.style == body
                else "code"
                if other.style.fixed
                else "other"
            )
            yield f"spacing:{side} {kind}, prose {is_prose(other)}"
            yield f"size:{side} {_bin(other.style.size / own.style.size, (0.95, 1.05))}"
    if block.above:
        mark = block.above.text[-1]
        yield f"wording:after {mark if mark in '.:,;' else 'word'}"
    if block.below:
        yield f"wording:before lower {block.below.text[0].islower()}"
        yield f"numbering:before {numbering(block.below.text) == numbering(first.text) != ''}"


def _kind(letter: str) -> str:
    if letter.isalpha():
        return "upper" if letter.isupper() else "lower"
    return "digit" if letter.isdigit() else "sign"


def _bin(value: float, edges: Sequence[float]) -> int:
    return bisect_right(edges, value)
