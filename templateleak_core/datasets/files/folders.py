"""Work with a data set's relative paths, and pick out its files by how their text begins."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from templateleak_core._runtime.messages import printable
from templateleak_core.datasets.split_names import split_in, split_of_folders

_NOTES = re.compile(r"readme|licen[cs]e|notes|requirements|terms", re.IGNORECASE)
_PEEKED_FILES, _PEEKED_BYTES = 20, 4096


def suffix(file: str) -> str:
    """Return the file's extension in lower case, with its dot."""
    return posixpath.splitext(file)[1].lower()


def with_suffix(files: Iterable[str], *suffixes: str) -> list[str]:
    return [file for file in files if file.lower().endswith(suffixes)]


def stem(file: str) -> str:
    return posixpath.splitext(posixpath.basename(file))[0]


def common_tail(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the parts that two paths share at their ends."""
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((place for place, (a, b) in enumerate(pairs) if a != b), len(pairs))


def by_folder(files: Iterable[str]) -> dict[str, list[str]]:
    """Group files by their folder. The data set's root folder is `.`."""
    folders: dict[str, list[str]] = {}
    for file in files:
        folders.setdefault(posixpath.dirname(file) or ".", []).append(file)
    return folders


def peek(path: Path, size: int = _PEEKED_BYTES) -> str:
    """Return the start of a text file, or an empty string if it cannot be read."""
    try:
        with path.open("rb") as file:
            head = file.read(size)
    except OSError:
        return ""
    return head.decode(json.detect_encoding(head[:4]), errors="ignore")


def is_named_as_note(file: str) -> bool:
    return _NOTES.match(stem(file)) is not None


def without_notes(root: Path, files: Iterable[str], fits: Callable[[str], object]) -> list[str]:
    """Drop files named like a README or a licence, unless their text `fits` the format."""

    def is_note(file: str) -> bool:  # A page may be called `license_01` too.
        return is_named_as_note(file) and bool((t := peek(root / file)).strip() and not fits(t))

    return [file for file in files if not is_note(file)]


def select_by_folder(root: Path, files: Iterable[str], fits: Callable[[str], object]) -> list[str]:
    """Return all the files of each folder in which the start of a sampled file `fits`.

    Taking whole folders means that a broken file is selected too, and so gets reported.
    """
    folders = by_folder(files)
    found = {
        folder
        for folder, group in folders.items()
        if any(fits(peek(root / file)) for file in group[:: len(group) // _PEEKED_FILES + 1])
    }
    # Another split's `annotations` folder counts even if all of it is broken.
    names = {name for name in map(posixpath.basename, found) if not split_in(name)}
    chosen = (f for f in folders if f in found or posixpath.basename(f) in names)
    return [file for folder in chosen for file in folders[folder]]


def short_names(files: Sequence[str]) -> list[str]:
    """Return each file's name, or its whole path if another file in its split has that name."""
    keys = [(split_of_folders(file), posixpath.basename(file)) for file in files]
    repeats = Counter(keys)
    pairs = zip(files, keys, strict=True)
    return [printable(file if repeats[key] > 1 else key[1]) for file, key in pairs]
