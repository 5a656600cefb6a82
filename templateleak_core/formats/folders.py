"""For formats that keep each page in a file of its own."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from templateleak_core.dataset import Findings
from templateleak_core.errors import InputError
from templateleak_core.formats.text import encoding_of
from templateleak_core.phrases import printable
from templateleak_core.split_names import split_in, split_of_folders

T = TypeVar("T")
_NOTES = re.compile(r"readme|licen[cs]e|notes|requirements|terms", re.IGNORECASE)
_PEEKED_FILES, _PEEKED_BYTES = 20, 4096


def suffix(file: str) -> str:
    return posixpath.splitext(file)[1].lower()


def stem(file: str) -> str:
    return posixpath.splitext(posixpath.basename(file))[0]


def common_tail(first: Sequence[str], second: Sequence[str]) -> int:
    """How many parts two paths share at their ends."""
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((place for place, (a, b) in enumerate(pairs) if a != b), len(pairs))


def by_folder(files: Iterable[str]) -> dict[str, list[str]]:
    """The data set's own folder is `.`."""
    folders: dict[str, list[str]] = {}
    for file in files:
        folders.setdefault(posixpath.dirname(file) or ".", []).append(file)
    return folders


def peek(path: Path, size: int = _PEEKED_BYTES) -> str:
    """The start of a text file, or nothing if it cannot be read."""
    try:
        with path.open("rb") as file:
            head = file.read(size)
    except OSError:
        return ""
    return head.decode(encoding_of(head[:4]), errors="ignore")


def without_notes(root: Path, files: Iterable[str], fits: Callable[[str], object]) -> list[str]:
    """A page may be called `license_01` too, so a note is known by its text as well as its name."""

    def is_note(file: str) -> bool:
        return bool(
            _NOTES.match(stem(file)) and (text := peek(root / file)).strip() and not fits(text)
        )

    return [file for file in files if not is_note(file)]


def folders_of(root: Path, files: Iterable[str], fits: Callable[[str], object]) -> list[str]:
    """All these files in each folder where one begins as it should, so a broken one is reported."""
    folders = by_folder(files)
    found = {
        folder
        for folder, group in folders.items()
        if any(fits(peek(root / file)) for file in group[:: len(group) // _PEEKED_FILES + 1])
    }
    # Another split's `annotations` folder counts even if all of it is broken.
    roles = {name for name in map(posixpath.basename, found) if not split_in(name)}
    chosen = (f for f in folders if f in found or posixpath.basename(f) in roles)
    return [file for folder in chosen for file in folders[folder]]


def each_readable(
    files: Iterable[str], read: Callable[[str], T], findings: Findings
) -> Iterator[tuple[str, T]]:
    """One page's file that cannot be read is a warning, and the other pages still load."""
    for file in files:
        try:
            yield file, read(file)
        except InputError as error:
            findings.rejected_files += 1
            findings.warnings.append(f"{error} The file is skipped.")


def short_names(files: Sequence[str]) -> list[str]:
    """Each file's name; with its folders if another file of its split has the same."""
    keys = [(split_of_folders(file), posixpath.basename(file)) for file in files]
    repeats = Counter(keys)
    pairs = zip(files, keys, strict=True)
    return [printable(file if repeats[key] > 1 else key[1]) for file, key in pairs]
