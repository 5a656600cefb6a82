"""Make records private: no picture, and every word replaced by a keyed hash of its own length.

A batch is disguised with the index's salt, so equal words stay equal, and the signals need no
change. Private indexes store the result, so how a word is disguised must never change.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache

from msgspec.structs import replace

from templateleak_core.leakage.indexing.records import PageRecord, TemplateRecord

_PIECE = re.compile(r"\d+|[^\W\d_]+")
_CONSONANTS, _DIGITS = "bcdfghjkmnpqrstvwxz", "0123456789"
_ROLES = frozenset(("question", "questions", "key", "answer", "answers", "value"))
"""The class names that tell a signal which boxes are printed and which are filled in."""
_FIRST_SYLLABIC = "\u3040"
"""From here on are Japanese, Chinese and Korean, in which one character can be a word."""


class Disguise:
    """With no salt, it changes nothing."""

    def __init__(self, salt: bytes) -> None:
        self._salt = salt
        self._word = lru_cache(1 << 18)(self._disguise_word)

    def page(self, record: PageRecord) -> PageRecord:
        if not self._salt:
            return record
        return replace(
            record,
            name="",
            classes=[c if c.casefold() in _ROLES else self._hash(c, 8) for c in record.classes],
            box_texts=[text and self._text(text) for text in record.box_texts],
            words=list(map(self._word, record.words)),
            thumbnails=b"",
            field=self._text(record.field),
            text="\n".join(map(self._text, record.text.splitlines())),
        )

    def template(self, record: TemplateRecord) -> TemplateRecord:
        if not self._salt:
            return record
        hashes = (self._salt + record.words[k : k + 4] for k in range(0, len(record.words), 4))
        words = sorted({int.from_bytes(hashlib.shake_128(h).digest(3)) >> 4 for h in hashes})
        packed = b"".join(word.to_bytes(4, "little") for word in words)
        return replace(
            record, issuer=self._text(record.issuer), title="", words=packed, picture=b""
        )

    def _text(self, text: str) -> str:
        return " ".join(map(self._word, text.split()))

    def _disguise_word(self, word: str) -> str:
        # The signals overlook case and accents, and take i for l. After hashing, they could not.
        letters = unicodedata.normalize("NFKD", word).casefold().replace("i", "l")
        joined = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))
        plain = "".join(c for c in joined if not unicodedata.category(c).startswith("M"))
        return _PIECE.sub(self._disguise_piece, plain) or "-"

    def _disguise_piece(self, match: re.Match[str]) -> str:
        piece = match[0]
        length = max(len(piece), 3) if piece[0] >= _FIRST_SYLLABIC else len(piece)
        return self._hash(piece, length, _DIGITS if piece.isdecimal() else _CONSONANTS)

    def _hash(self, text: str, length: int, alphabet: str = _CONSONANTS) -> str:
        digest = hashlib.shake_128(self._salt + text.encode()).digest(length)
        return "".join(alphabet[byte % len(alphabet)] for byte in digest)
