"""A title, and FinTOC's JSON for a list of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from templateleak_core.errors import InputError
from templateleak_core.formats.text import as_number, as_object, as_text, parse_json, read_bytes


class Title(msgspec.Struct, frozen=True, array_like=True):
    text: str
    page: int
    """From 1."""
    depth: int = 1
    box: tuple[float, float, float, float] | None = None
    """Left, top, width and height, in fractions of the page, if it is known."""


def to_fintoc(titles: Sequence[Title]) -> list[dict[str, Any]]:
    return [
        {"text": title.text, "page": title.page, "id": number, "depth": str(title.depth)}
        for number, title in enumerate(titles, 1)
    ]


def read_fintoc(path: Path, name: str) -> list[Title]:
    """In the order of their pages. An entry with no text is no title."""
    entries = parse_json(read_bytes(path, name), name)
    if not isinstance(entries, list):
        raise InputError(f'{name}: expected a list of titles, each with a "text" and a "page".')
    titles = []
    for number, entry in enumerate(map(as_object, entries), 1):
        page, depth = as_number(entry.get("page")), as_number(entry.get("depth"))
        if "text" not in entry or not (page.is_integer() and abs(page) < 2**31):
            raise InputError(f'{name}, entry {number}: expected a "text" and a whole "page".')
        if text := " ".join((as_text(entry["text"]) or "").split()):
            titles.append(Title(text, int(page), int(depth) if 1 <= depth < 100 else 1))
    return sorted(titles, key=lambda title: title.page)
