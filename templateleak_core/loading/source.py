"""Find a data set's files and recognise their format, without reading them through."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from templateleak_core.errors import InputError
from templateleak_core.formats.base import Format
from templateleak_core.formats.coco_json import parse_json
from templateleak_core.formats.registry import FORMATS
from templateleak_core.formats.split_names import STANDARD_SPLITS, split_of_path
from templateleak_core.formats.text import read_bytes

_LITTER = {"__MACOSX", "__pycache__", "node_modules", "$RECYCLE.BIN", "lost+found"}


@dataclass(frozen=True)
class Source:
    """A data set's folder, its format, and the files that hold its pages and boxes."""

    root: Path
    format: Format
    files: tuple[str, ...]


def find_source(path: str | os.PathLike[str]) -> Source:
    """Recognise the data set in a folder, or in one file."""
    given = existing_path(path)
    if given.is_dir():
        root = given.resolve()
        files = sorted(walk(root))
    else:
        root, files = given.parent.resolve(), [given.name]
    for format in FORMATS.values():
        if selected := format.select(root, files):
            if root.name == "annotations":  # COCO keeps its images one folder up.
                root, selected = root.parent, [f"annotations/{file}" for file in selected]
            return Source(root, format, tuple(sorted(selected, key=_split_order)))
    if not files:
        raise InputError(f"{path}: the folder is empty.")
    _explain_broken_json(root, files)
    known = ", ".join(format.title for format in FORMATS.values())
    raise InputError(f"{path}: found no data set here. TemplateLeak reads {known}.")


def existing_path(path: str | os.PathLike[str]) -> Path:
    try:
        given = Path(path).expanduser()
        if os.fspath(path) and given.exists():
            return given
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be opened ({error}).") from error
    raise InputError(f"{path}: no such file or folder.")


def walk(folder: Path) -> Iterator[str]:
    """The relative path of every file in and below a folder, except hidden ones and litter."""
    return _walk(folder, "", {folder.resolve()})


def stamp(paths: list[Path]) -> str:
    """A hash that changes whenever one of these files is edited, replaced or moved."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = path.stat()
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        except OSError:
            state = "missing"
        digest.update(os.fsencode(f"{path}\0{state}\0"))
    return digest.hexdigest()


def _split_order(file: str) -> int:
    return (*STANDARD_SPLITS, None).index(split_of_path(file))


def _walk(folder: Path, prefix: str, ancestors: set[Path]) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}).") from error
    for entry in entries:
        if entry.name.startswith((".", "~$")) or entry.name in _LITTER:
            continue
        if entry.is_dir():
            real = Path(entry.path).resolve()
            if real not in ancestors:
                yield from _walk(real, f"{prefix}{entry.name}/", ancestors | {real})
        elif entry.is_file() or not os.path.exists(entry.path):  # A dead link must be reported.
            yield prefix + entry.name


def _explain_broken_json(root: Path, files: list[str]) -> None:
    """If nothing was recognised because a JSON file is broken, fail with that cause."""
    for file in [file for file in files if file.lower().endswith(".json")][:10]:
        parse_json(read_bytes(root / file, file), file)
