"""Name a template after its business, its form number or its title, and never after a value.

A word is known to be fixed if most of the template's documents print it. A template with one
document, or only copies of one, gives no such proof, so its lines must be unlike people's names.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from textwrap import shorten
from typing import NamedTuple

from rapidfuzz.fuzz import partial_ratio

from templateleak_core.leakage.templates import vocabulary
from templateleak_core.leakage.templates.lines import Line, PageLines
from templateleak_core.leakage.templates.people import without_people
from templateleak_core.leakage.templates.vocabulary import squashed

_MOST_PAGES, _FIXED_SHARE = 7, 0.6
_COPY_SHARE, _FEWEST_FIGURES = 0.7, 3
"""Two pages that share so many of their amounts and dates are copies of one document."""
_LARGE_PRINT = 1.3
_LONGEST_PART, _LONGEST_QUALIFIER, _MOST_LABELS = 60, 32, 8
_LONGEST_HEADING = 12
_REGISTERED, _TRADE, _LETTERHEAD, _TITLE, _LABEL, _SENTENCE = range(6)
"""Kinds of line. The first three name a business: by a legal form, a trade, or their place."""
_CODE = re.compile(r"[A-Z]{2,4}\W*\d[\d\W]*")
_BEFORE_A_NAME = re.compile(r"\s(for|of|to|by|from|für|pour|de|para|[-–—|])\s|,", re.IGNORECASE)


@dataclass(frozen=True)
class Description:
    """The parts that a template's name is put together from. Any may be empty."""

    issuer: str = ""
    """The business, or the form's number."""
    is_form: bool = False
    """Whether `issuer` is a form's number."""
    title: str = ""
    labels: tuple[str, ...] = ()
    """Further fixed lines, the most prominent first."""
    years: str = ""
    """The editions of a form, such as "2019–2021"."""
    page: int = 0
    """Which page of its documents the template is, from 0. It is 0 if that varies."""

    @property
    def name(self) -> str:
        parts = [self.issuer, self.title if self.is_form or not self.issuer else ""]
        name = ": ".join(filter(None, parts)) or ", ".join(self.labels[:3])
        return f"{name}, page {self.page + 1}" if name and self.page else name


class _Candidate(NamedTuple):
    merit: float
    kind: int
    text: str


def describe(pages: Sequence[PageLines], ordinary: frozenset[str]) -> Description:
    """Describe a template from some of its pages. `ordinary` words are known not to be names."""
    number = commonest([page.form_number for page in pages])
    years = sorted({page.year for page in pages if page.year and page.form_number == number})
    originals = _without_copies([page for page in pages if page.head])[:_MOST_PAGES]
    merits: dict[tuple[int, str], float] = defaultdict(float)
    for page in originals:
        best: dict[tuple[int, str], float] = {}
        for rank in range(len(page.head)):
            if found := _candidate(page.head, rank, originals, ordinary):
                best.setdefault((found.kind, found.text), found.merit)
        for key, merit in best.items():  # Of several readings by OCR, the commonest wins.
            merits[key] = max(merits[key], merit) + 0.1
    ranked = sorted(merits, key=lambda key: (-merits[key], key))

    def texts(*kinds: int) -> list[str]:
        return [text for kind, text in ranked if kind in kinds]

    issuer = number or next(iter(texts(_REGISTERED, _TRADE, _LETTERHEAD)), "")
    # A numbered form has no letterhead, so what looks like one is its title.
    title = next(iter(texts(_TITLE, _TRADE, _LETTERHEAD) if number else texts(_TITLE)), "")
    others = texts(_REGISTERED, _TRADE, _TITLE, _LABEL) or texts(_SENTENCE)[:1]
    labels = {squashed(text): text for text in others if text not in (issuer, title)}
    return Description(
        issuer,
        bool(number),
        title,
        tuple(labels.values())[:_MOST_LABELS],
        "–".join(dict.fromkeys(years[:1] + years[-1:])),
    )


def commonest(values: Sequence[str]) -> str:
    """Return the value that at least half of these have, or "". Spacing and case are ignored."""
    counts = Counter(squashed(value) for value in values if value)
    for key, count in counts.most_common(1):
        if 2 * count >= len(values) and (len(counts) == 1 or 2 * count > counts.total()):
            return Counter(value for value in values if squashed(value) == key).most_common(1)[0][0]
    return ""


def told_apart(descriptions: Sequence[Description]) -> list[str]:
    """Return the names, with its years or a line of its own added to each that is not unique."""
    names, namesakes = [d.name for d in descriptions], defaultdict(list)
    for index, name in enumerate(names):
        namesakes[squashed(name)].append(index)
    for key, group in namesakes.items():
        if key and len(group) > 1:
            options = {i: _qualifiers(descriptions[i]) for i in group}
            uses = Counter(squashed(text) for texts in options.values() for text in texts)
            for index, texts in options.items():
                own = (text for text in texts if uses[squashed(text)] == 1)
                if qualifier := descriptions[index].years or next(own, ""):
                    names[index] += f" ({qualifier})"
    return names


def _qualifiers(description: Description) -> list[str]:
    texts = description.title, *description.labels
    return [
        text
        for text in texts
        if 0 < len(text) <= _LONGEST_QUALIFIER and text not in description.name
    ]


def _without_copies(pages: Iterable[PageLines]) -> list[PageLines]:
    """Drop the copies of a page, which repeat its values and so prove nothing."""
    kept: list[PageLines] = []
    for page in pages:
        needed = max(_COPY_SHARE * len(page.figures), _FEWEST_FIGURES)
        if not any(len(page.figures & other.figures) >= needed or page == other for other in kept):
            kept.append(page)
    return kept


def _candidate(
    head: Sequence[Line], rank: int, pages: Sequence[PageLines], ordinary: frozenset[str]
) -> _Candidate | None:
    """Return what may be used of the line that is `rank` from the top, if anything."""
    line, proven = head[rank], len(pages) > 1
    if _is_address(line) or vocabulary.FORM_NUMBER.match(line.text):
        return None
    if vocabulary.FOR_THE_OFFICE.search(line.text):
        return None
    label = vocabulary.PAYEE_LABEL.sub("", line.text).partition(":")[0]
    label = without_people(label, ordinary)
    if proven and rank and _ends_a_name(label) and head[rank - 1].text.isupper():
        label = f"{head[rank - 1].text} {label}"
    text = _trimmed(_fixed_run(label, pages) if proven else _before_a_name(label, ordinary))
    if sum(map(str.isalpha, text)) < 3:
        return None
    # The "Inc" that several firms share is no firm's name.
    starts_the_line = label.find(text[:3]) < 4
    is_whole = starts_the_line and 2 * len(text) > len(_trimmed(label))
    kind = _kind(head, rank, text, proven, _all_ordinary(text, ordinary))
    if kind is None or (kind in (_REGISTERED, _TRADE, _LETTERHEAD) and not is_whole):
        return None
    merit = min(line.size, 2.5) - 2.5 * line.top - 0.05 * rank + 0.2 * line.centred
    bonus = {_REGISTERED: 3, _TRADE: 1.5}.get(kind, 0.3 * bool(vocabulary.DOCUMENT.search(text)))
    return _Candidate(merit + bonus, kind, text)


def _kind(head: Sequence[Line], rank: int, text: str, proven: bool, ordinary: bool) -> int | None:
    """Say what kind of line `text` comes from, or return None if it may be a person's name."""
    line = head[rank]
    words = line.text.count(" ") + 1
    if vocabulary.LEGAL_FORM.search(text) and words <= _LONGEST_HEADING:
        own = vocabulary.LEGAL_FORM.sub("", text)
        if len(squashed(own)) > 1 and not own.islower():
            return _REGISTERED
    if vocabulary.HONORIFIC.match(text):
        return None
    is_heading = words <= _LONGEST_HEADING and not text[0].islower()
    is_heading &= ":" not in line.text and not line.text.endswith((".", ",", "?"))
    stands_out = is_heading and (line.size >= _LARGE_PRINT or (line.centred and rank < 3))
    names_a_document = bool(vocabulary.DOCUMENT.search(text))
    if names_a_document and (stands_out or (is_heading and words <= 5 and line.size >= 0.9)):
        return _TITLE
    if is_heading and vocabulary.TRADE.search(text) and " " in text and (stands_out or rank < 3):
        return _TRADE
    if stands_out and ordinary:
        return _TITLE
    if stands_out and rank < 3 and not _CODE.fullmatch(line.text):
        has_address = any(map(_is_address, head[rank + 1 : rank + 4]))
        if (proven and (has_address or not rank)) or (has_address and line.centred):
            return _LETTERHEAD
    if words <= 4 and len(text) > 3 and (ordinary or ":" in line.text) and not text[0].islower():
        return _LABEL
    return _SENTENCE if words > 4 and (ordinary or (proven and not text.istitle())) else None


def _ends_a_name(text: str) -> bool:
    """Whether this is the second line of a firm's name, as "TRADING SDN BHD" is."""
    own = vocabulary.LEGAL_FORM.sub("", text)
    return own != text and text.isupper() and len(own.strip(" .,").split()) < 2


def _is_address(line: Line) -> bool:
    return bool(vocabulary.ADDRESS.search(line.text)) and not vocabulary.LEGAL_FORM.search(
        line.text
    )


def _fixed_run(text: str, pages: Sequence[PageLines]) -> str:
    """Return the longest run of the line's words that most of the pages have, but for typos."""
    needed = max(2, _FIXED_SHARE * len(pages))

    def is_fixed(word: str) -> bool:
        letters = squashed(word)
        found = (
            letters in page.letters
            or (len(letters) > 5 and partial_ratio(letters, page.letters) > 85)
            for page in pages
        )
        return sum(found) >= needed

    runs = (" ".join(run) for fixed, run in groupby(text.split(), is_fixed) if fixed)
    return max(runs, key=len, default="")


def _before_a_name(text: str, ordinary: frozenset[str]) -> str:
    """Cut a title such as "Statement for Ann Lee" down to the words that cannot be a name."""
    if vocabulary.LEGAL_FORM.search(text) or not vocabulary.DOCUMENT.search(text):
        return text
    if (cut := _BEFORE_A_NAME.search(text)) and not _all_ordinary(text, ordinary):
        sides = text[: cut.start()], text[cut.end() :]
        return _before_a_name(
            max(sides, key=lambda s: bool(vocabulary.DOCUMENT.search(s))), ordinary
        )
    words = text.split()
    last = max(place for place, word in enumerate(words) if vocabulary.DOCUMENT.search(word))
    return (
        text
        if _all_ordinary(" ".join(words[last + 1 :]), ordinary)
        else " ".join(words[: last + 1])
    )


def _all_ordinary(text: str, ordinary: frozenset[str]) -> bool:
    return all(word in ordinary for word in re.findall(r"[^\W\d_]{3,}", text.casefold()))


def _trimmed(text: str) -> str:
    """Drop a number, such as an invoice's or a registration's, with whatever follows it."""
    text = re.sub(r"\s*\(?\S*(\d{3}|\d[.,/-]\d).*|\s*\(([^)]*|[a-z][^)]*\))$", "", text.strip())
    return shorten(text.strip(" .,;:-–—#*|=_/&▶•"), _LONGEST_PART, placeholder="…")
