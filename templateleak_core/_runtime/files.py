"""Check paths, list folders, write files and folders atomically, and escape CSV cells.

An atomic write fills a hidden draft beside its target and then renames it, so the target is either
complete or as it was before.
"""

import hashlib
import math
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeVar

from templateleak_core._runtime.messages import InputError

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
_JUNK = {"__MACOSX", "__pycache__", "node_modules", "$RECYCLE.BIN", "lost+found", "@eaDir"}
_PAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".pdf")
_DRAFT = ".draft-"
_FORMULA = r"[=+\-@\t\r]"
_PAUSES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0)
"""The seconds between tries at a file that another process is using."""


def existing_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~` in a path that the user gave, and raise an `InputError` if nothing is there."""
    try:
        given = Path(path).expanduser()
        if os.fspath(path) and given.exists():
            return given
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be opened ({error}).") from error
    raise InputError(f"{path}: no such file or folder.")


def safe_relative_path(name: str, source: str) -> PurePosixPath:
    """Parse a path from an upload, an archive or a repository. It must stay inside its folder."""
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or ":" in path.parts[0][:2]:
        raise InputError(f"{source}: the name {name} leads outside its folder.")
    return path


def check_output(path: Path, option: str, inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, an output path that is unusable or would overwrite data."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; {option} needs a file name.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path}: is one of the data set's own files, so it is not overwritten.")
    if path.exists() and path.suffix.lower() in _PAGE_SUFFIXES:
        raise InputError(f"{path}: is a picture or a PDF, so it is not overwritten.")


def is_hidden_or_junk(name: str) -> bool:
    """Return whether a name is hidden, or is one that operating systems and tools leave behind."""
    return name.startswith((".", "~$")) or name in _JUNK


def walk(folder: Path, depth: int | None = None) -> Iterator[str]:
    """Yield the relative path of every file in and below a folder, except hidden ones and junk.

    With `depth`, go only that many folders down, and skip unreadable folders instead of raising.
    """
    return _walk(folder, "", {folder.resolve()}, depth)


def _walk(folder: Path, prefix: str, ancestors: set[Path], depth: int | None) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        if depth is not None:
            return
        raise InputError(f"{folder}: cannot be read ({error.strerror}).") from error
    for entry in entries:
        if is_hidden_or_junk(entry.name):
            continue
        if entry.is_dir():
            real = Path(entry.path).resolve()
            if real not in ancestors and depth != 0:  # A link to an ancestor would loop.
                below = depth and depth - 1
                yield from _walk(real, f"{prefix}{entry.name}/", ancestors | {real}, below)
        elif entry.is_file() or not os.path.exists(entry.path):  # A dead link must be reported.
            yield prefix + entry.name


def stamp(paths: Iterable[str | Path]) -> str:
    """Return a hash that changes when a file is edited, replaced or moved. No content is read."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = os.stat(path)
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        except OSError:
            state = "missing"
        digest.update(os.fsencode(f"{path}\0{state}\0"))
    return digest.hexdigest()


def last_change(paths: Iterable[str | Path]) -> float:
    """Return when any of the files, or their folders, last changed. Infinite if one is missing."""
    try:
        places = {place for path in paths for place in (path, os.path.dirname(path))}
        return max((max(s.st_mtime, s.st_ctime) for s in map(os.stat, places)), default=0.0)
    except OSError:
        return math.inf


def draft_prefix(target: Path) -> str:
    """Return the start of the hidden name that every draft of this file or folder has."""
    return f".{target.name}{_DRAFT}"


def is_draft(path: Path) -> bool:
    return path.name.startswith(".") and _DRAFT in path.name


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """Yield an unused path in the target's folder, and delete whatever is left there afterwards."""
    draft = target.with_name(draft_prefix(target) + secrets.token_hex(4))
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def retry_while_in_use(action: Callable[[], T]) -> T:
    """Call `action`, and try again for about two seconds if it raises `PermissionError`.

    Windows refuses to replace a file that is being read, and to open one that is being replaced.
    """
    for pause in _PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or a folder at. It becomes the target on success."""
    with draft_beside(target) as draft:
        yield draft
        retry_while_in_use(lambda: draft.replace(target))


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    """Write a file atomically. A pipe or a device cannot be replaced, so it is written directly."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                file.writelines(pieces)
            return
        with atomic_write(path.resolve()) as draft, draft.open("wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from error


def build_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Unless the folder exists, fill a draft and rename it. Of two builders, the first one wins."""
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder) as draft:
            draft.mkdir()
            fill(draft)
    except OSError as error:
        if not folder.is_dir():
            raise InputError(f"{folder}: cannot be written ({error.strerror}).") from error
    return folder


def to_csv(table: "pd.DataFrame") -> bytes:
    """Encode a table as UTF-8. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.copy()
    for name in map(str, table.select_dtypes("str").columns):
        column = table[name]
        safe[name] = column.mask(column.str.contains(f"^{_FORMULA}", na=False), "'" + column)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def unescape_cell(cell: str) -> str:
    """Remove the apostrophe that `to_csv` puts before a cell that starts like a formula."""
    return re.sub(f"^'(?={_FORMULA})", "", cell) if cell[:1] == "'" else cell


def write_csv(table: "pd.DataFrame", path: Path) -> None:
    write_whole(path, [to_csv(table)])


@contextmanager
def temporary_upload(name: str, content: bytes) -> Iterator[Path]:
    """Yield the path of an upload that is read only once. It keeps its name, for messages."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, safe_relative_path(name, "The upload").name)
        path.write_bytes(content)
        yield path
