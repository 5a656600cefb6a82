"""The numbering at the start of a heading, in English and French."""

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
