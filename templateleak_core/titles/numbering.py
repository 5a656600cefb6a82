"""Recognise and strip the numbering at the start of a heading, in English and French."""

import re
import unicodedata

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
_UNPUNCTUATED = re.compile(rf"(?:{_ROMAN}|[A-Z])\s+(?=[A-ZÀ-Ý])")
_LABEL = re.compile(rf"(?i:{_PARTS}|{_SPELT})|{_ROMAN}|[A-Z]")


def numbering(text: str) -> str:
    """Return the key in `_KINDS`, or "". A decimal's also counts its parts: `decimal2` for 3.1."""
    if not (found := _START.match(text)):
        return ""
    if found.lastgroup == "decimal":
        return f"decimal{min(len(re.findall(r'[0-9A-Z]+', found[0])), 5)}"
    return found.lastgroup or ""


def unnumbered(text: str) -> str:
    found = _START.match(text) or _UNPUNCTUATED.match(text)
    return text[found.end() :] if found else text


def is_numbering(text: str) -> bool:
    """Return whether a text is only numbering or a part of it: `3.1`, `Chapter 2`, `Chapter`."""
    return not unnumbered(text) or bool(_LABEL.fullmatch(text))


def normalise_text(text: str) -> str:
    """Case-fold a text, and replace all but its letters and digits with single spaces."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def normalise_title(text: str) -> str:
    """Normalise a title for comparison, without its numbering unless that is all that it has."""
    return normalise_text(unnumbered(text.strip())) or normalise_text(text)
