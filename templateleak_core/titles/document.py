"""One pass over a PDF, to learn what is usual in it. Its pages wait on disk for the next."""

import re
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import IO

import msgspec

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.datasets.words.page import PageWords
from templateleak_core.titles.blocks import Page, page_of
from templateleak_core.titles.layout import Line, Sheet
from templateleak_core.titles.numbering import folded, is_label
from templateleak_core.titles.profile import Profile
from templateleak_core.titles.reading import page_count, read_sheets

# MERGED: Mark the lines that are never titles: running headers and footers, and tables of
# MERGED: contents.

RUNNING, CONTENTS = "running", "contents"
_NEARBY, _EDGE_ROWS, _MARGIN = 4, 3, 0.16
_PAGE = r"(\d{1,4}|[ivxl]{1,6})"
_LEADERS = re.compile(rf"(?:[._·…-]\s?){{4,}}\s*{_PAGE}$|(?:\.\s?){{12,}}")
_PAGE_AT_END = re.compile(r"[^\W\d_].*\s(\d{1,4})$")
_ENTRY_END = re.compile(rf"[\s._·…-]*\b{_PAGE}?$")
_LEAST_ENTRIES = 4


def marked(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """Only a few pages are held at once."""
    window = deque[tuple[Sheet, list[tuple[str, Line]]] | None](
        [None] * 2 * _NEARBY, 2 * _NEARBY + 1
    )
    for entry in chain(((sheet, _at_edges(sheet)) for sheet in sheets), [None] * _NEARBY):
        window.append(entry)
        if middle := window[_NEARBY]:
            _mark_running(middle[1], [own[1] for own in window if own and own is not middle])
            _mark_contents(middle[0])
            yield middle[0]


def entries(sheet: Sheet) -> Iterator[str]:
    """The titles that its table of contents lists; of a wrapped one, each line."""
    for _, row in groupby(sheet.lines, lambda line: line.row):
        if text := " ".join(line.text for line in row if line.role == CONTENTS):
            yield (
                re.split(r"(?:[._·…]\s?){3}", text)[0]
                if _LEADERS.search(text)
                else _ENTRY_END.sub("", text)
            )


def _at_edges(sheet: Sheet) -> list[tuple[str, Line]]:
    """With their text, less its digits."""
    heights = sorted({round(line.baseline / 3) for line in sheet.lines})
    outer = {*heights[:_EDGE_ROWS], *heights[-_EDGE_ROWS:]}
    return [
        (re.sub(r"[\d ]+", "", folded(line.text)), line)
        for line in sheet.lines
        if round(line.baseline / 3) in outer
        and not _MARGIN < line.baseline / sheet.height < 1 - _MARGIN
    ]


def _mark_running(own: list[tuple[str, Line]], nearby: list[list[tuple[str, Line]]]) -> None:
    for text, line in own:
        level = [
            [
                other
                for other, at in page
                if abs(at.baseline - line.baseline) < 3 and at.style == line.style
            ]
            for page in nearby
        ]
        # "Article 3" and "Article 4" may well head two pages, and so may two funds' "Key facts".
        needed = len(nearby) * 0.75 if text and is_label(line.text) else min(2, len(nearby) / 2)
        if (repeats := sum(text in page for page in level)) and repeats >= needed:
            line.role = RUNNING
        line.slotted = sum(map(bool, level)) > len(nearby) * 0.4


def _mark_contents(sheet: Sheet) -> None:
    """Rows with leaders, and a run of rows that end in rising numbers, flush right."""
    rows = [list(row) for _, row in groupby(sheet.lines, lambda line: line.row)]
    rows = [row for row in rows if not row[0].role]
    texts = [" ".join(line.text for line in row) for row in rows]
    led = [place for place, text in enumerate(texts) if _LEADERS.search(text)]
    paged = {
        place: int(found[1])
        for place, (row, text) in enumerate(zip(rows, texts, strict=True))
        if (place in led or (1 < len(row) < 4 and row[-1].text.isdecimal()))
        and (found := _PAGE_AT_END.search(text.replace(".", " ")))
    }
    rising = sum(a <= b for a, b in pairwise(paged.values()))
    listing = len(paged) >= _LEAST_ENTRIES and rising >= 0.85 * (len(paged) - 1)
    chosen = {*led, *(paged if listing else ())}
    if len(chosen) >= _LEAST_ENTRIES:  # The first lines of wrapped entries lie between them.
        chosen.update(k for a, b in pairwise(sorted(chosen)) if b - a <= 3 for k in range(a, b))
    for line in (line for place in chosen for line in rows[place]):
        line.role = CONTENTS


@dataclass(frozen=True)
class Document:
    profile: Profile
    _spool: IO[bytes]

    def pages(self) -> Iterator[Page]:
        decoder = msgspec.msgpack.Decoder(Page)
        self._spool.seek(0)
        while length := int.from_bytes(self._spool.read(8)):
            yield decoder.decode(self._spool.read(length))


@contextmanager
def read_document(
    path: Path, progress: Progress = silent, scans: dict[int, PageWords] | None = None
) -> Iterator[Document]:
    profile, count = Profile(), page_count(path)
    with tempfile.TemporaryFile() as spool:
        for sheet in marked(read_sheets(path, scans)):
            progress("Reading pages", (sheet.number - 1) / count)
            profile.add(page := page_of(sheet), list(entries(sheet)))
            data = msgspec.msgpack.encode(page)
            spool.write(len(data).to_bytes(8) + data)
        if not profile.letters:
            raise InputError(f"{path}: has no text that could be read.")
        yield Document(profile, spool)
