"""One pass over a PDF, to learn what is usual in it. Its pages wait on disk for the next."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from templateleak_core.errors import InputError
from templateleak_core.progress import Progress, silent
from templateleak_core.titles.blocks import Page, page_of
from templateleak_core.titles.furniture import entries, marked
from templateleak_core.titles.profile import Profile
from templateleak_core.titles.reading import page_count, read_sheets
from templateleak_core.words.page import PageWords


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
