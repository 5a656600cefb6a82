"""Recognise a person's name in a line of print, so that it never names a template."""

import re
from functools import cache
from importlib import import_module

from templateleak_core.leakage.templates import vocabulary

_LOCALES = "en en_IE en_IN en_NG en_PK de_DE fr_FR es_ES it_IT pt_BR nl_NL sv_SE pl_PL tr_TR ru_RU"
_LINK = r"[,:;|()–—]|\s-\s|\b(?:for|of|to|by|from|für|pour|para)\b"
_BOUNDARY = re.compile(f"{_LINK}|{vocabulary.DOCUMENT.pattern}", re.IGNORECASE)
_LOOSE_ENDS = re.compile(rf"^(\s|{_LINK})+|(\s|{_LINK})+$", re.IGNORECASE)
_NAME = re.compile(r"[^\W\d_][^\W\d_'’-]*(?:[.'’-][^\W\d_]*)*")


def without_people(text: str, ordinary: frozenset[str]) -> str:
    """Cut "Payslip for Ann Lee" to "Payslip". Return "" if no title or firm is left.

    `ordinary` are the words that the data set also prints in lower case.
    """
    if _is_person(text.replace(",", " "), ordinary, after_title=False):
        return ""
    edges = [0, *(end for match in _BOUNDARY.finditer(text) for end in match.span()), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        after_title = end == len(text) and bool(vocabulary.DOCUMENT.search(text[:start]))
        if _is_person(text[start:end], ordinary, after_title=after_title):
            sides = (_LOOSE_ENDS.sub("", side) for side in (text[:start], text[end:]))
            named = (
                s for s in sides if vocabulary.DOCUMENT.search(s) or vocabulary.LEGAL_FORM.search(s)
            )
            return without_people(next(named, ""), ordinary)
    return text


def _is_person(text: str, ordinary: frozenset[str], *, after_title: bool) -> bool:
    """Whether these are two or three capitalised words that begin or end with a given name.

    After a title, any two words that are not ordinary are taken for a name.
    """
    words = text.split()
    spelt = [word.casefold() for word in words if len(word.rstrip(".")) > 1]
    if not (2 <= len(words) <= 4 and 1 <= len(spelt) <= 3):
        return False
    if not all(_NAME.fullmatch(word) and word[0].isupper() for word in words):
        return False
    if any(
        kind.search(text) for kind in (vocabulary.LEGAL_FORM, vocabulary.TRADE, vocabulary.DOCUMENT)
    ):
        return False
    if after_title and len(spelt) == 2 and ordinary.isdisjoint(spelt):
        return True
    given = _names("first_names")
    if ordinary.issuperset(spelt):  # As "Mark Page" is, and "Grace Period".
        return len(spelt) > 1 and spelt[0] in given and spelt[-1] in _names("last_names")
    return spelt[0] in given or spelt[-1] in given


@cache
def _names(kind: str) -> frozenset[str]:
    """Return Faker's `first_names` or `last_names`, of which there are some 10,000 each."""
    lists = (import_module(f"faker.providers.person.{name}").Provider for name in _LOCALES.split())
    return frozenset(name.casefold() for people in lists for name in getattr(people, kind))
