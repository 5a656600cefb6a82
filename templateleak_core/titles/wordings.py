"""Reduce headings to their wording, which is what the `headings` signal compares.

A wording leaves out what differs between copies of one template: numbers, dates and names.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from templateleak_core.datasets.dataset import Title
from templateleak_core.titles.numbering import normalise_text, numbering, unnumbered

_MONTH = (
    "jan(uary|vier)?|feb(ruary)?|f[ée]v(rier)?|mar(ch|s)?|apr(il)?|avr(il)?|ma[yi]|june?|juin|"
    "july?|juil(let)?|aug(ust)?|ao[ûu]t|sept?(ember|embre)?|oct(ober|obre)?|nov(ember|embre)?|"
    "dec(ember)?|d[ée]c(embre)?"
)
_DAY = r"((mon|tues|wednes|thurs|fri|satur|sun)day|(lun|mar|mercre|jeu|vendre|same)di|dimanche)"
_FIGURES = re.compile(rf"\b({_DAY} )?(({_MONTH}) )?\w*\d\w*(( of)? ({_MONTH}))?\b")
_TOKEN = re.compile(r"[^\W_]+|[^\w\s’'&-]")
_FIRM = re.compile(r"funds?|fonds|sicav|fcp|portfolio|trust|ltd|limited|plc|llc|inc|sas?|gmbh|ag")
_CITING = "see|section|under|voir|rubrique"
_CITATION = re.compile(rf" ({_CITING}) \w+")
_BEFORE_TERM = re.compile(
    rf"{_CITING}|the|an?|each|any|its|this|such|other|"
    r"l|le|la|les|du|des|au|aux|une?|chaque|ce|cette|ses"
)
_OPENING_TITLES = 2
"""This many titles at the start of page 1 may be the document's name."""
_COVER_WORDS, _COVER_TITLES = 40, 6
"""Page 1 is a cover if it has fewer words than this, and the document has this many titles."""
_MAX_NAME_WORDS, _MIN_PROSE_WORDS = 8, 4
_Phrase = tuple[str, ...]


def wordings(titles: Sequence[Title], pages: Iterable[str]) -> list[str]:
    """Return each title's wording, or "" if nothing is left. `pages` are the document's text.

    A name is a capitalised phrase of the prose, with a word that is never written in lower case.
    """
    first = titles[:_OPENING_TITLES]
    opening = [_words(t.text) for t in first if t.page == 1 and not numbering(t.text)]
    lower, capitalised, mentions, has_cover = set[str](), set[_Phrase](), Counter[_Phrase](), False
    for number, page in enumerate(pages):
        if number == 0:
            has_cover = len(page.split()) < _COVER_WORDS and len(titles) >= _COVER_TITLES
        text = _CITATION.sub("", f" {normalise_text(page)} ")
        mentions.update({phrase: text.count(f" {' '.join(phrase)} ") for phrase in opening})
        for line in page.splitlines():
            tokens = _TOKEN.findall(line)
            small = [token for token in tokens if token.islower()]
            capitalised.update(_possible_names(tokens) if len(small) >= _MIN_PROSE_WORDS else ())
            lower.update(() if re.search("@|www|://", line) else small)
    lower = set(normalise_text(" ".join(lower)).split())
    document_names = {
        phrase
        for phrase in opening
        if has_cover or _is_firm(phrase) or (mentions[phrase] > 1 and not lower.issuperset(phrase))
    }
    names = {phrase for phrase in capitalised if not lower.issuperset(phrase)}
    names |= {(word,) for name in names for word in name if word not in lower and len(word) > 1}
    names |= {name for name in document_names if len(name) > 1 or not lower.issuperset(name)}

    def wording(words: _Phrase) -> str:
        if words in document_names:
            return ""
        # A heading that seems to be only a name is more often a defined term or a cited section.
        return " ".join(_without(names, words) or (() if _is_firm(words) else words))

    return [wording(_words(title.text)) for title in titles]


def _words(text: str) -> _Phrase:
    """Return a text's words in lower case, without numbering, figures and dates."""
    return tuple(
        _FIGURES.sub("", normalise_text(unnumbered(text.strip())).removeprefix("a ")).split()
    )


def _is_firm(words: _Phrase) -> bool:
    return len(words) > 1 and bool(_FIRM.fullmatch(words[-1]))


def _possible_names(tokens: Sequence[str]) -> Iterator[_Phrase]:
    """Yield runs of capitalised words, except sentence starts and defined terms ("the Fund")."""
    before = ""
    for capitalised, together in groupby(tokens, lambda token: token[0].isupper()):
        run = list(together)
        if capitalised and (words := _words(" ".join(run))):
            mid_sentence = before.islower() and not _BEFORE_TERM.fullmatch(before)
            if mid_sentence or _is_firm(words):
                yield words[1:] if _BEFORE_TERM.fullmatch(words[0]) else words
        before = run[-1]


def _without(names: set[_Phrase], words: _Phrase) -> list[str]:
    """Remove the names from the words, taking the longest name at each place."""
    kept, start = [], 0
    while start < len(words):
        ends = range(min(start + _MAX_NAME_WORDS, len(words)), start, -1)
        end = next((end for end in ends if words[start:end] in names), start)
        if end == start:
            kept.append(words[start])
        start = max(end, start + 1)
    return kept
