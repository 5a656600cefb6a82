"""Unpack zip and tar files into the workspace. Nothing in them can write outside their folder."""

import contextlib
import gzip
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from templateleak_core._runtime.cache import key
from templateleak_core._runtime.files import (
    build_once,
    is_hidden_or_junk,
    safe_relative_path,
    stamp,
)
from templateleak_core._runtime.messages import InputError, Progress
from templateleak_core._runtime.workspace import home

# These limits lie far above real data sets, and stop a hostile archive early.
MAX_UNPACKED_BYTES = 500 << 30
MAX_MEMBERS = 5_000_000
MAX_EXPANSION, _ALWAYS_ALLOWED_BYTES = 200, 256 << 20

_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None
    """None for a link or a device."""
    fraction_done: float


def is_archive(name: str) -> bool:
    return _SUFFIX.search(name) is not None


def check_expansion(name: str, packed: int, unpacked: int, members: int = 0) -> None:
    """Raise `InputError` if an archive passes a limit. `packed` and `unpacked` are in bytes."""
    if unpacked > MAX_UNPACKED_BYTES:
        cause = f"unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB"
    elif unpacked > max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed):
        cause = f"unpacks to over {MAX_EXPANSION} times its size"
    elif members > MAX_MEMBERS:
        cause = f"holds over {MAX_MEMBERS:,} files"
    else:
        return
    raise InputError(
        f"{name}: {cause}, which is past the limit. If you trust it, unpack it yourself."
    )


def read_gzip(path: Path, name: str, limit: int) -> bytes:
    """Decompress a file, but no further than `limit` bytes or the limit on expansion."""
    try:
        packed = path.stat().st_size
        with gzip.open(path) as file:
            data = file.read(min(limit, max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed)) + 1)
    except _ERRORS as error:
        raise InputError(f"{name}: is a damaged gzip file ({error}).") from error
    check_expansion(name, packed, len(data))
    if len(data) > limit:
        raise InputError(f"{name}: unpacks to over {limit >> 20:,} MiB, which is past the limit.")
    return data


def unpack(archives: Sequence[Path], progress: Progress) -> Path:
    """Unpack the archives, once, and return the folder. Several archives get a subfolder each."""
    titles = [_SUFFIX.sub("", archive.name).strip(". ") or "archive" for archive in archives]
    top = titles[0] if len(archives) == 1 else archives[0].parent.name or "archives"

    def fill(draft: Path) -> None:
        packed, unpacked = 0, 0  # The limits hold for all of them together.
        for archive, title in zip(archives, titles, strict=True):
            packed += archive.stat().st_size
            folder = draft / top / (title if len(archives) > 1 else "")
            unpacked = _extract(archive, folder, packed, unpacked, progress)

    versions = home() / "archives" / key(*map(str, archives))[:16]
    folder = build_once(versions / stamp(list(archives))[:16], fill)
    for earlier in versions.glob("[!.]*"):
        if earlier != folder:
            shutil.rmtree(earlier, ignore_errors=True)
    # Most archives wrap everything in one folder, whose name says nothing about splits.
    entries = list((folder / top).iterdir())
    wrapped = len(entries) == 1 and entries[0].is_dir()
    return entries[0] if wrapped else folder / top


def _extract(archive: Path, folder: Path, packed: int, unpacked: int, progress: Progress) -> int:
    """Extract one archive, and return the running total `unpacked` with its bytes added."""
    name = archive.name
    folder.mkdir(parents=True, exist_ok=True)
    room = shutil.disk_usage(folder).free + unpacked
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    try:
        for count, member in enumerate(members(archive), 1):
            check_expansion(name, packed, unpacked := unpacked + member.size, count)
            if unpacked > room:
                raise InputError(f"{name}: there is no room to unpack it in {home()}.")
            path = safe_relative_path(member.name, name)
            if any(map(is_hidden_or_junk, path.parts)):
                continue
            if member.open is None or (source := member.open()) is None:
                raise InputError(
                    f"{name}: {member.name} is a link or a device. Unpack it yourself."
                )
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with source, (folder / path).open("wb") as target:
                shutil.copyfileobj(source, target)
            progress("Unpacking", member.fraction_done)
    except InputError:
        raise
    except (*_ERRORS, NotImplementedError, ValueError, KeyError) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(":")
        raise InputError(f"{name}: cannot be unpacked ({cause}).") from error
    return unpacked


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        # zipfile never gives more than a member's stated size, so these totals can be trusted.
        total = sum(entry.file_size for entry in entries)
        check_expansion(path.name, path.stat().st_size, total, len(entries))
        for done, entry in enumerate(entries):
            name = entry.filename
            if entry.flag_bits & _ENCRYPTED_FLAG:
                raise InputError(f"{path.name}: needs a password. Unpack it yourself.")
            if not entry.flag_bits & _UTF8_FLAG:  # macOS writes UTF-8 without saying so.
                with contextlib.suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            if not name.endswith(("/", "\\")):
                link = stat.S_ISLNK(entry.external_attr >> 16)
                opener = None if link else partial(archive.open, entry)
                yield _Member(name, entry.file_size, opener, done / len(entries))


def _tar_members(path: Path) -> Iterator[_Member]:
    with path.open("rb") as file, tarfile.open(fileobj=file) as archive:
        sizes, packed = dict[str, int](), path.stat().st_size
        for entry in archive:
            if not entry.isdir():
                # A hard link is how tar stores a second copy of a file that it already holds.
                copy = entry.islnk() and entry.linkname in sizes
                size = sizes[entry.linkname] if copy else entry.size
                opener = partial(archive.extractfile, entry) if entry.isfile() or copy else None
                if opener:
                    sizes[entry.name] = size
                yield _Member(entry.name, size, opener, file.tell() / packed)
        stream = archive.fileobj
        stream.seek(archive.offset)
        if stream.read(tarfile.BLOCKSIZE).strip(b"\0"):  # tarfile stops quietly at a bad header.
            raise tarfile.ReadError("it is damaged or cut short")
