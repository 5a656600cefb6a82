"""Read a whole PDF into a `Profile` and pages of blocks, holding only a few pages in memory.

On the way it marks the lines that are never titles: running headers and footers, and printed tables
of contents.
"""

import re
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import IO

import msgspec

from templateleak_core._runtime.messages import InputError, Progress, silent
from templateleak_core.datasets.words.page import PageWords
from templateleak_core.titles.blocks import Page, group_into_blocks
from templateleak_core.titles.layout import CONTENTS, RUNNING, Line, PageLines
from templateleak_core.titles.numbering import is_numbering, normalise_text
from templateleak_core.titles.profile import Profile
from templateleak_core.titles.reading import page_count, read_lines

_NEARBY = 4
"""A page's edges are compared with those of this many pages on each side."""
_EDGE_ROWS, _MARGIN = 3, 0.16
"""A header or footer is among this many outer rows, and within this fraction of the height."""
_PAGE = r"(\d{1,4}|[ivxl]{1,6})"
_LEADERS = re.compile(rf"(?:[._·…-]\s?){{4,}}\s*{_PAGE}$|(?:\.\s?){{12,}}")
_PAGE_AT_END = re.compile(r"[^\W\d_].*\s(\d{1,4})$")
_ENTRY_END = re.compile(rf"[\s._·…-]*\b{_PAGE}?$")
_MIN_ENTRIES = 4
_Edges = list[tuple[str, Line]]


class NoText(InputError):
    """The PDF opens, but no page gave a letter."""


@contextmanager
def read_document(
    path: Path, progress: Progress = silent, scans: dict[int, PageWords] | None = None
) -> Iterator[tuple[Profile, Iterator[Page]]]:
    """Yield a PDF's profile and its pages, which can be read once, inside the block.

    Features need the whole profile, so the pages wait in a temporary file until it is complete.
    """
    profile, count = Profile(), page_count(path)
    with tempfile.TemporaryFile() as spool:
        for lines in _with_roles(read_lines(path, scans)):
            progress("Reading pages", (lines.number - 1) / count)
            profile.add(page := group_into_blocks(lines), list(_contents_entries(lines)))
            data = msgspec.msgpack.encode(page)
            spool.write(len(data).to_bytes(8) + data)
        if not profile.letters:
            raise NoText(f"{path}: has no text that could be read.")
        yield profile, _read_back(spool)


def _read_back(spool: IO[bytes]) -> Iterator[Page]:
    spool.seek(0)
    while length := int.from_bytes(spool.read(8)):
        yield msgspec.msgpack.decode(spool.read(length), type=Page)


def _with_roles(pages: Iterable[PageLines]) -> Iterator[PageLines]:
    """Yield the pages with each line's `role` set, from a window that slides over them."""
    window = deque[tuple[PageLines, _Edges] | None]([None] * 2 * _NEARBY, 2 * _NEARBY + 1)
    for entry in chain(((page, _at_edges(page)) for page in pages), [None] * _NEARBY):
        window.append(entry)
        if middle := window[_NEARBY]:
            page, edges = middle
            _mark_running(edges, [other[1] for other in window if other and other is not middle])
            _mark_contents(page)
            yield page


def _contents_entries(page: PageLines) -> Iterator[str]:
    """Yield the titles in a page's table of contents. A wrapped entry gives each of its lines."""
    for _, row in groupby(page.lines, lambda line: line.row):
        text = " ".join(line.text for line in row if line.role == CONTENTS)
        if _LEADERS.search(text):
            yield re.split(r"(?:[._·…]\s?){3}", text)[0]
        elif text:
            yield _ENTRY_END.sub("", text)


def _at_edges(page: PageLines) -> _Edges:
    """Return the lines at a page's top and bottom, each after its text without digits."""
    heights = sorted({round(line.baseline / 3) for line in page.lines})
    outer = {*heights[:_EDGE_ROWS], *heights[-_EDGE_ROWS:]}
    return [
        (re.sub(r"[\d ]+", "", normalise_text(line.text)), line)
        for line in page.lines
        if round(line.baseline / 3) in outer
        and not _MARGIN < line.baseline / page.height < 1 - _MARGIN
    ]


def _mark_running(edges: _Edges, nearby: list[_Edges]) -> None:
    """Mark the lines that nearby pages repeat at the same height and in the same style."""
    for text, line in edges:
        same_slot = [
            [t for t, at in page if abs(at.baseline - line.baseline) < 3 and at.style == line.style]
            for page in nearby
        ]
        # "Article 3" and "Article 4" may well head two pages, and so may two funds' "Key facts".
        needed = len(nearby) * 0.75 if text and is_numbering(line.text) else min(2, len(nearby) / 2)
        if (repeats := sum(text in page for page in same_slot)) and repeats >= needed:
            line.role = RUNNING
        line.in_header_slot = sum(map(bool, same_slot)) > len(nearby) * 0.4


def _mark_contents(page: PageLines) -> None:
    """Mark a table of contents: rows with dot leaders, or rows that end in rising numbers."""
    rows = [list(row) for _, row in groupby(page.lines, lambda line: line.row)]
    rows = [row for row in rows if not row[0].role]
    texts = [" ".join(line.text for line in row) for row in rows]
    with_leaders = [place for place, text in enumerate(texts) if _LEADERS.search(text)]
    page_numbers = {
        place: int(found[1])
        for place, (row, text) in enumerate(zip(rows, texts, strict=True))
        if (place in with_leaders or (1 < len(row) < 4 and row[-1].text.isdecimal()))
        and (found := _PAGE_AT_END.search(text.replace(".", " ")))
    }
    rising = sum(a <= b for a, b in pairwise(page_numbers.values()))
    is_contents = len(page_numbers) >= _MIN_ENTRIES and rising >= 0.85 * (len(page_numbers) - 1)
    chosen = {*with_leaders, *(page_numbers if is_contents else ())}
    if len(chosen) >= _MIN_ENTRIES:  # The first lines of wrapped entries lie between them.
        chosen.update(k for a, b in pairwise(sorted(chosen)) if b - a <= 3 for k in range(a, b))
    for line in (line for place in chosen for line in rows[place]):
        line.role = CONTENTS
