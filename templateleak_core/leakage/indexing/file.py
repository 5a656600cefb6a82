"""Read and write an index file: one SQLite table of compressed MessagePack records.

A check reads only the records that it needs. Each has zlib's checksum, so damage is never misread.
"""

import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from templateleak_core._runtime.files import atomic_write, existing_path
from templateleak_core._runtime.messages import InputError
from templateleak_core.leakage.indexing.records import Header, PageRecord, Postings, TemplateRecord

VERSION = 1
"""The file's `user_version`. Raise it only with a step that reads every older version."""
_APPLICATION_ID = int.from_bytes(b"TLix")
_KINDS = Header, PageRecord, TemplateRecord, Postings
"""A record's id is its kind's place here times 2**40, plus its number."""
_READ_WHOLE_BYTES = 50 << 20
Record = TypeVar("Record", Header, PageRecord, TemplateRecord, Postings)


class IndexFile:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def read(self, kind: type[Record], numbers: Iterable[int]) -> Iterator[Record]:
        decode, first = msgspec.msgpack.Decoder(kind).decode, _KINDS.index(kind) << 40
        query = "SELECT content FROM records WHERE id = ?"
        for number in numbers:
            if (row := self._database.execute(query, (first + number,)).fetchone()) is None:
                raise sqlite3.DatabaseError("a record is missing")
            yield decode(zlib.decompress(row[0], bufsize=len(row[0])))

    def header(self) -> Header:
        return next(self.read(Header, [0]))

    def write(self, start: int, records: Sequence[Record]) -> None:
        """Store records of one kind under the numbers from `start`."""
        rows = (
            (
                (_KINDS.index(type(record)) << 40) + number,
                zlib.compress(
                    msgspec.msgpack.encode(record), 0 if isinstance(record, Postings) else 1
                ),
            )
            for number, record in enumerate(records, start)
        )
        self._database.executemany("REPLACE INTO records VALUES (?, ?)", rows)

    def verify(self) -> None:
        """Raise if any record is damaged, though a check might never have read it."""
        if self._database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("its pages do not fit together")
        for (content,) in self._database.execute("SELECT content FROM records"):
            zlib.decompress(content)


@contextmanager
def reading(location: str | os.PathLike[str], *, verify: bool = True) -> Iterator[IndexFile]:
    """Open an index. Damage that shows within the block is an `InputError` too.

    With `verify`, all of a file is checked for damage at once, unless it is large.
    """
    path = existing_path(location)
    check_start(path)
    # A file is only ever replaced whole, so SQLite needs no lock or journal beside it.
    address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    with _reporting_damage(path), closing(sqlite3.connect(address, uri=True)) as database:
        file = IndexFile(database)
        if verify and path.stat().st_size <= _READ_WHOLE_BYTES:
            file.verify()
        yield file


@contextmanager
def writing(path: Path, *, extend: bool) -> Iterator[IndexFile]:
    """Write a draft beside the path, which takes its place only if the block ends well."""
    try:
        with atomic_write(path.resolve()) as draft:
            if extend:
                before = path.stat().st_mtime_ns
                shutil.copy(path, draft)
            with closing(sqlite3.connect(draft)) as database, _reporting_damage(path):
                database.execute("PRAGMA journal_mode = OFF")
                if extend:
                    IndexFile(database).verify()
                else:
                    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    database.execute(f"PRAGMA user_version = {VERSION}")
                    database.execute("CREATE TABLE records (id INTEGER PRIMARY KEY, content BLOB)")
                yield IndexFile(database)
                database.commit()
            if extend and path.stat().st_mtime_ns != before:
                raise InputError(f"{path}: was changed meanwhile, so nothing was added. Try again.")
    except (OSError, sqlite3.OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{path}: cannot be written ({cause}).") from error


def check_start(path: Path) -> None:
    """Check the 100 bytes that SQLite begins with, which hold the file's kind, version and size."""
    try:
        with existing_path(path).open("rb") as file:
            start = file.read(100)
    except OSError as error:
        raise InputError(f"{path}: cannot be read as an index ({error.strerror}).") from error

    def number(at: int, size: int = 4) -> int:
        return int.from_bytes(start[at : at + size])

    if number(68) != _APPLICATION_ID:
        raise InputError(f"{path}: is not an index. Make one with templateleak index.")
    if (version := number(60)) > VERSION:
        raise InputError(
            f"{path}: is an index of version {version}, from a newer TemplateLeak. This one reads "
            f"up to version {VERSION}, so upgrade it."
        )
    if path.stat().st_size < number(16, 2) * number(28):
        raise InputError(f"{path}: the index is damaged (it is cut short). Copy it again.")


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, zlib.error, msgspec.DecodeError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise
        raise InputError(
            f"{path}: the index is damaged ({error}). Copy it again, or make a new one."
        ) from error
