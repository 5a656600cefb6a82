"""A heading's wording without what differs between copies of a template: numbers, dates, names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from templateleak_core.datasets.dataset import Title

# MERGED: The numbering at the start of a heading, in English and French.

_ROMAN = r"(?=[IVXL])L?X{0,3}(?:IX|IV|V?I{0,3})(?<=[IVXL])"
_SPELT = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|"
    "eigh|nine)teen|twenty|premier|première|un|deux|trois|quatre|cinq|sept|huit|neuf|dix|onze|douze"
)
_PARTS = (
    "chapter|chapitre|section|part|partie|article|appendix|annexe?|schedule|exhibit|item|titre|"
    "title|note|clause|livre|book"
)
_PART_NUMBER = rf"\d+(?:\.\d+)*(?:er|[A-Z])?|{_ROMAN}|[A-Z]|(?i:{_SPELT})"
_KINDS = {
    "named": rf"(?i:{_PARTS})\s+(?:{_PART_NUMBER})\b\s?[.:)–—-]?",
    "decimal": rf"(?:\d{{1,2}}|{_ROMAN}|[A-Z])(?:[.-]\d{{1,3}})+[.)]?",
    "number": r"\(?\d{1,2}(?:\s?[.)°/–-])?\)?",
    "roman": rf"\(?{_ROMAN}\s?[.)/–-]",
    "capital": r"\(?[A-Z][.)/]",
    "letter": r"\(?(?:[a-z]|[ivx]{2,4})[.)]",
    "bullet": r"[•●○◦▪■□►▶➢➤✓❖◆⇒·*>»–—\ue000-\uf8ff-]",
}
_START = re.compile(
    "(?:"
    + "|".join(f"(?P<{kind}>{form})" for kind, form in _KINDS.items())
    + r")(?:\s+|$|(?<=[.)])(?=[A-ZÀ-Ý][a-zà-ÿ]))"
)
_BARE = re.compile(rf"(?:{_ROMAN}|[A-Z])\s+(?=[A-ZÀ-Ý])")
_LABEL = re.compile(rf"(?i:{_PARTS}|{_SPELT})|{_ROMAN}|[A-Z]")


def numbering(text: str) -> str:
    """Its kind, or nothing. A decimal's kind says how many parts it has: `decimal2` for 3.1."""
    if not (found := _START.match(text)):
        return ""
    if found.lastgroup == "decimal":
        return f"decimal{min(len(re.findall(r'[0-9A-Z]+', found[0])), 5)}"
    return found.lastgroup or ""


def unnumbered(text: str) -> str:
    found = _START.match(text) or _BARE.match(text)
    return text[found.end() :] if found else text


def is_label(text: str) -> bool:
    """Whether it is numbering alone, or a part of that, as in `3.1`, `Chapter 2` and `Chapter`."""
    return not unnumbered(text) or bool(_LABEL.fullmatch(text))


def folded(text: str) -> str:
    """Letters and digits in one case, with single spaces for all else."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def bare(text: str) -> str:
    """Folded, and without its numbering unless that is all it has."""
    return folded(unnumbered(text.strip())) or folded(text)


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
_OPENING, _LONGEST_NAME, _PROSE_WORDS, _COVER_WORDS, _MANY_TITLES = 2, 8, 4, 40, 6
_Phrase = tuple[str, ...]


def wordings(titles: Sequence[Title], pages: Iterable[str]) -> list[str]:
    """For each of a document's titles; empty where nothing is left. `pages` are its whole text."""
    opening = [_words(t.text) for t in titles[:_OPENING] if t.page == 1 and not numbering(t.text)]
    lower, runs, mentions, covered = set[str](), set[_Phrase](), Counter[_Phrase](), False
    for number, page in enumerate(pages):
        covered |= not number and len(page.split()) < _COVER_WORDS and len(titles) >= _MANY_TITLES
        text = _CITATION.sub("", f" {folded(page)} ")
        mentions.update({own: text.count(f" {' '.join(own)} ") for own in opening})
        for line in page.splitlines():
            tokens = _TOKEN.findall(line)
            small = [token for token in tokens if token.islower()]
            runs.update(_named_in(tokens) if len(small) >= _PROSE_WORDS else ())
            lower.update(() if re.search("@|www|://", line) else small)
    lower = set(folded(" ".join(lower)).split())
    own_names = {
        own
        for own in opening
        if covered or _is_firm(own) or (mentions[own] > 1 and not lower.issuperset(own))
    }
    names = {run for run in runs if not lower.issuperset(run)}
    names |= {(word,) for run in names for word in run if word not in lower and len(word) > 1}
    names |= {own for own in own_names if len(own) > 1 or not lower.issuperset(own)}

    def wording(words: _Phrase) -> str:
        """A heading that looks like nothing but a name is more often a term, or is cited."""
        if words in own_names:
            return ""
        return " ".join(_without(names, words) or (() if _is_firm(words) else words))

    return [wording(_words(title.text)) for title in titles]


def _words(text: str) -> _Phrase:
    return tuple(_FIGURES.sub("", folded(unnumbered(text.strip())).removeprefix("a ")).split())


def _is_firm(words: _Phrase) -> bool:
    return len(words) > 1 and bool(_FIRM.fullmatch(words[-1]))


def _named_in(tokens: Sequence[str]) -> Iterator[_Phrase]:
    """Runs of capitalised words, but for those that start a sentence or read as defined terms."""
    before = ""
    for capitalised, together in groupby(tokens, lambda token: token[0].isupper()):
        run = list(together)
        if capitalised and (words := _words(" ".join(run))):
            within = before.islower() and not _BEFORE_TERM.fullmatch(before)
            yield from [words[bool(_BEFORE_TERM.fullmatch(words[0])) :]] * (
                within or _is_firm(words)
            )
        before = run[-1]


def _without(names: set[_Phrase], words: _Phrase) -> list[str]:
    kept, start = [], 0
    while start < len(words):
        ends = range(min(start + _LONGEST_NAME, len(words)), start, -1)
        end = next((end for end in ends if words[start:end] in names), start)
        kept += [words[start]] * (end == start)
        start = max(end, start + 1)
    return kept
