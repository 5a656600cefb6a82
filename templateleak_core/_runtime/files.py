"""Files that are replaced whole or left as they were."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from templateleak_core._runtime.errors import InputError

# MERGED: List a folder's files, and notice when they change.
# MERGED: Folders that appear whole or not at all.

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


def draft_prefix(target: Path) -> str:
    """How the hidden name of every draft of this file or folder begins."""
    return f".{target.name}.draft-"


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """Yield an unused path in the target's folder, and delete whatever is left there afterwards."""
    draft = target.with_name(draft_prefix(target) + secrets.token_hex(4))
    try:
        yield draft
    finally:
        remove_path(draft)


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or a folder at. It becomes the target on success."""
    with draft_beside(target) as draft:
        yield draft
        draft.replace(target)


def remove_path(path: Path) -> None:
    """Delete a file or a whole folder, as far as that can be done."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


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


def inside(name: str, owner: str) -> PurePosixPath:
    """A path from an upload, an archive or a repository, which must stay inside its folder."""
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or ":" in path.parts[0][:2]:
        raise InputError(f"{owner}: the name {name} leads outside its folder.")
    return path


_PAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".pdf")


def check_output(path: Path, option: str, inputs: Iterable[Path]) -> None:
    """Fail before the work, not after it."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; {option} needs a file name.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path}: is one of the data set's own files, and is left as it is.")
    if path.exists() and path.suffix.lower() in _PAGE_SUFFIXES:
        raise InputError(f"{path}: is a picture or a PDF, and is left as it is.")


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    try:
        if path.exists() and not path.is_file():  # A pipe or a device.
            with path.open("wb") as file:
                file.writelines(pieces)
            return
        with atomic_write(path.resolve()) as draft, draft.open("wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from error
