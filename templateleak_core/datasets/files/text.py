"""Read text and JSON in the encodings that people use, and values as people type them."""

import gzip
import json
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unicodedata import normalize

from templateleak_core._runtime.messages import InputError, printable


def read_bytes(path: Path, name: str) -> bytes:
    """Read a file. Here and below, `name` is what an error message calls it."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror}).") from error


def decode(data: bytes, name: str) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and failing those Windows-1252."""
    encoding = json.detect_encoding(data[:4])
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding == "utf-8":
            return data.decode("cp1252", errors="replace")
        raise InputError(f"{name}: is not valid {encoding} text at byte {error.start}.") from error


def read_text(path: Path, name: str) -> str:
    return decode(read_bytes(path, name), name)


def read_json(path: Path, name: str) -> Any:
    return parse_json(read_bytes(path, name), name)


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
    return re.sub(r"[\s_.-]", "", normalize("NFKC", name)).casefold() or name


def decompress_gzip(data: bytes, name: str) -> bytes:
    """Decompress gzip data, and return any other data as it is."""
    try:
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: is a damaged gzip file ({error}).") from error
