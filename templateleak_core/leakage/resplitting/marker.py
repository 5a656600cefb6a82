"""The hidden file that marks a folder as an export, and lists what the export wrote there."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from templateleak_core._runtime.compiled import map_ahead
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.exporting.export import EXPORT_MARK

VERSION = 2
"""Version 1 has no list of files."""
_EMPTY_FOLDER, _OTHER = "folder", "other"


class _Marker(msgspec.Struct):
    version: int
    files: dict[str, str]
    """The SHA-256 of each file, by its path within the export."""


def write_marker(folder: Path, files: Mapping[str, str] | None = None) -> None:
    """Write the marker. While an export is being filled, it lists no file."""
    listed = {_key(path): checksum for path, checksum in (files or {}).items()}
    (folder / EXPORT_MARK).write_bytes(msgspec.json.encode(_Marker(VERSION, listed)) + b"\n")


def record_files(folder: Path, progress: Progress) -> None:
    """List every file of a finished export in its marker, and each fold's in the fold's marker."""
    files = _checksums(folder, [p for p in all_paths(folder) if p != EXPORT_MARK], progress)
    for fold_marker in [path for path in files if path.endswith(f"/{EXPORT_MARK}")]:
        fold = fold_marker.removesuffix(EXPORT_MARK)
        inside = (path for path in files if path.startswith(fold) and path != fold_marker)
        write_marker(folder / fold, {path.removeprefix(fold): files[path] for path in inside})
        files[fold_marker] = _checksum(folder / fold_marker)
    write_marker(folder, files)


def written_files(folder: Path, paths: Sequence[str], progress: Progress) -> dict[str, bool] | None:
    """Map each of these paths that the export wrote to whether it is still unchanged.

    Return None if the marker has no list, because it is of another version or is damaged.
    """
    try:
        marker = msgspec.json.decode((folder / EXPORT_MARK).read_bytes(), type=_Marker)
    except (msgspec.MsgspecError, UnicodeError):
        return None
    if marker.version != VERSION:
        return None
    now = _checksums(folder, [path for path in paths if _key(path) in marker.files], progress)
    return {path: now[path] == marker.files[_key(path)] for path in now} | {EXPORT_MARK: True}


def all_paths(folder: Path, prefix: str = "") -> Iterator[str]:
    """Yield the relative path of every file, link and empty folder. No link is followed."""
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    if prefix and not entries:
        yield prefix.removesuffix("/")
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from all_paths(Path(entry.path), f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name


def _checksums(folder: Path, paths: Sequence[str], progress: Progress) -> dict[str, str]:
    found, checksums = {}, map_ahead(lambda path: _checksum(folder / path), paths, 8)
    for done, (path, checksum) in enumerate(zip(paths, checksums, strict=True)):
        progress("Checking the export's files", done / len(paths))
        found[path] = checksum
    return found


def _checksum(path: Path) -> str:
    if path.is_symlink():  # An export writes no link, so this never matches its list.
        return _OTHER
    if not path.is_file():
        return _EMPTY_FOLDER if path.is_dir() else _OTHER
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _key(path: str) -> str:
    """Return the path as valid Unicode, which JSON needs, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")
