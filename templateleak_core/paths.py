"""List a folder's files, and notice when they change."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from templateleak_core.errors import InputError

_LITTER = {"__MACOSX", "__pycache__", "node_modules", "$RECYCLE.BIN", "lost+found", "@eaDir"}


def existing_path(path: str | os.PathLike[str]) -> Path:
    try:
        given = Path(path).expanduser()
        if os.fspath(path) and given.exists():
            return given
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be opened ({error}).") from error
    raise InputError(f"{path}: no such file or folder.")


def is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _LITTER


def walk(folder: Path, depth: int | None = None) -> Iterator[str]:
    """The relative path of every file in and below a folder, except hidden ones and litter.

    With a depth it is only a look around, and passes over folders that cannot be read.
    """
    return _walk(folder, "", {folder.resolve()}, depth)


def stamp(paths: Iterable[str | Path]) -> str:
    """A hash that changes whenever one of these files is edited, replaced or moved."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = os.stat(path)
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        except OSError:
            state = "missing"
        digest.update(os.fsencode(f"{path}\0{state}\0"))
    return digest.hexdigest()


def _walk(folder: Path, prefix: str, ancestors: set[Path], depth: int | None) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        if depth is not None:
            return
        raise InputError(f"{folder}: cannot be read ({error.strerror}).") from error
    for entry in entries:
        if is_litter(entry.name):
            continue
        if entry.is_dir():
            real = Path(entry.path).resolve()
            if real not in ancestors and depth != 0:
                below = depth and depth - 1
                yield from _walk(real, f"{prefix}{entry.name}/", ancestors | {real}, below)
        elif entry.is_file() or not os.path.exists(entry.path):  # A dead link must be reported.
            yield prefix + entry.name
