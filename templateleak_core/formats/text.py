"""Text files in the encodings that people save them in, and values as people type them."""

import codecs
import math
from pathlib import Path

from templateleak_core.errors import InputError

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror}).") from error


def encoding_of(head: bytes) -> str:
    """The encoding that a file's first bytes show; UTF-8 where they show none."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if head[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if head[1:2] == b"\0" else "utf-8"


def decode(data: bytes, name: str) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and failing those Windows-1252."""
    encoding = encoding_of(data[:4])
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding == "utf-8":
            return data.decode("cp1252", errors="replace")
        raise InputError(f"{name}: is not valid {encoding} text at byte {error.start}.") from error


def as_number(value: object) -> float:
    """A number, also one written as a string; NaN for anything else."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return math.nan
    try:
        return float(value)
    except (ValueError, OverflowError):
        return math.nan


def as_text(value: object) -> str | None:
    """A name or an id as text, so that 7, 7.0 and "7" agree; None for anything else."""
    if isinstance(value, str):
        return printable(value.strip())
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def printable(text: str) -> str:
    """Valid Unicode, even from a file name whose bytes are not UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()
