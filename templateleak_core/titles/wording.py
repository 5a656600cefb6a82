"""A heading's wording without what differs between copies of a template: numbers, dates, names."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from templateleak_core.dataset import Title
from templateleak_core.titles.numbering import folded, numbering, unnumbered

_MONTH = (
    "jan(uary|vier)?|feb(ruary)?|f[ée]v(rier)?|mar(ch|s)?|apr(il)?|avr(il)?|ma[yi]|june?|juin|"
    "july?|juil(let)?|aug(ust)?|ao[ûu]t|sept?(ember|embre)?|oct(ober|obre)?|nov(ember|embre)?|"
    "dec(ember)?|d[ée]c(embre)?"
)
_FIGURES = re.compile(rf"\b(({_MONTH}) )?\w*\d\w*( ({_MONTH}))?\b")
_TOKEN = re.compile(r"[^\W_]+|[^\w\s’'&-]")
_OPENING, _LONGEST_NAME, _PROSE_WORDS = 2, 8, 4


def wordings(titles: Sequence[Title], lines: Iterable[str]) -> list[str]:
    """For each of a document's titles; empty where nothing is left. `lines` are its whole text.

    A name is one of its opening titles, or a run of capitalised words within a sentence that has
    a word which the document never writes in lower case.
    """
    lower, runs = _survey(lines)
    names = {run for run in runs if not lower.issuperset(run)}
    names |= {(word,) for run in names for word in run if word not in lower and len(word) > 1}
    for title in titles[:_OPENING]:
        if title.page == 1 and not numbering(title.text):
            whole = _words(title.text)
            # A single ordinary word, such as "Prospectus", is no name.
            names |= {whole} if len(whole) > 1 or not lower.issuperset(whole) else set()
            names |= {run for run in _capitalised(_TOKEN.findall(title.text)) if len(run) > 1}
    return [" ".join(_without(names, _words(title.text))) for title in titles]


def _words(text: str) -> tuple[str, ...]:
    return tuple(_FIGURES.sub("", folded(unnumbered(text.strip()))).split())


def _survey(lines: Iterable[str]) -> tuple[set[str], set[tuple[str, ...]]]:
    """The words that occur in lower case, and the capitalised runs that follow one in prose."""
    lower, runs = set[str](), set[tuple[str, ...]]()
    for line in lines:
        tokens = _TOKEN.findall(line)
        small = [token for token in tokens if token.islower()]
        if len(small) >= _PROSE_WORDS:
            for _, clause in groupby(tokens, str.isalnum):
                own = list(clause)
                first = next((k for k, token in enumerate(own) if token.islower()), len(own))
                runs.update(_capitalised(own[first:]))
        if "@" not in line and "www" not in line and "://" not in line:
            lower.update(small)
    return set(folded(" ".join(lower)).split()), runs


def _capitalised(tokens: Sequence[str]) -> list[tuple[str, ...]]:
    runs = groupby(tokens, lambda token: token[0].isupper())
    return [own for upper, run in runs if upper and (own := _words(" ".join(run)))]


def _without(names: set[tuple[str, ...]], words: tuple[str, ...]) -> list[str]:
    kept, start = [], 0
    while start < len(words) and words not in names:
        ends = range(min(start + _LONGEST_NAME, len(words)), start, -1)
        end = next((end for end in ends if words[start:end] in names), start)
        kept += [words[start]] * (end == start)
        start = max(end, start + 1)
    return kept
