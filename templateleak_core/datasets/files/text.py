"""Read text and JSON in the encodings that people use, and values as people type them."""

import gzip
import json
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from unicodedata import normalize

import chardet

from templateleak_core._runtime.messages import InputError, printable

PAGE_FILE_BYTES, SET_FILE_BYTES = 256 << 20, 2 << 30
"""The largest file that describes one page or document, and the largest that describes many."""
_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_ENCODINGS = (
    *_UTF8,
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5hkscs", "cp932", "cp949"),
)
"""Unicode, and the code pages that Windows and Excel save in. Fewer choices make better guesses."""
_NOTED: ContextVar[dict[str, str] | None] = ContextVar("encodings", default=None)


def check_size(path: Path, name: str, limit: int) -> None:
    """Refuse a file of over `limit` bytes. Here and below, `name` is what an error calls it."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror}).") from error
    if size > limit:
        raise InputError(f"{name}: is over {limit >> 20:,} MiB, which is past the limit.")


def read_bytes(path: Path, name: str, limit: int | None = None) -> bytes:
    if limit:
        check_size(path, name, limit)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror}).") from error


def decode(data: bytes, name: str) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    if (encoding := found["encoding"]) is None:
        raise InputError(f"{name}: is not a text file.")
    if encoding.lower() not in _UTF8 and (noted := _NOTED.get()) is not None:
        noted[name] = encoding
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: is not valid {encoding} text at byte {error.start}.") from error


@contextmanager
def noting_encodings(encodings: dict[str, str]) -> Iterator[None]:
    """Within the block, note the encoding of each file that is decoded and is not UTF-8."""
    token = _NOTED.set(encodings)
    try:
        yield
    finally:
        _NOTED.reset(token)


def read_text(path: Path, name: str, limit: int | None = None) -> str:
    return decode(read_bytes(path, name, limit), name)


def read_json(path: Path, name: str, limit: int | None = None) -> Any:
    return parse_json(read_bytes(path, name, limit), name)


def parse_json(data: bytes, file: str) -> Any:
    """Parse any JSON value, or raise an `InputError` that says where the file is broken."""
    text = decode(data, file)
    if not text.strip():
        raise InputError(f"{file}: the file is empty.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(f"{file}: not valid JSON at {where}: {cause}.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file}: the JSON is nested too deeply or has a huge number.") from error


def parse_json_lines(text: str, file: str) -> Iterator[tuple[str, Any]]:
    """Yield the place, such as `a.jsonl, line 7`, and the value of each line that is not blank."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            if line.strip():
                yield f"{file}, line {number}", json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file}, line {number}: is not valid JSON.") from error


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_number(value: object) -> float:
    """Return a number, even one written as a string, as a float. Anything else is NaN."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return math.nan
    try:
        return float(value)
    except (ValueError, OverflowError):
        return math.nan


def as_text(value: object) -> str | None:
    """Return a name or an id as text, so that 7, 7.0 and "7" agree. Anything else is None."""
    if isinstance(value, str):
        return printable(value.strip())
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def class_key(name: str) -> str:
    """Normalise a class name, so that `Check Box` and `check_box` compare equal."""
    text = re.sub(r"(?<=\d)[\s_.-]+(?=\d)", "/", normalize("NFKC", name))  # 1.2 is not 12.
    return re.sub(r"[\s_.-]", "", text).casefold() or name


def decompress_gzip(data: bytes, name: str) -> bytes:
    """Decompress gzip data, and return any other data as it is."""
    try:
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: is a damaged gzip file ({error}).") from error
