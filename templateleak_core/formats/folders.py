"""For formats that keep each page in a file of its own."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from templateleak_core.dataset import Findings
from templateleak_core.errors import InputError
from templateleak_core.formats.split_names import split_of_folders
from templateleak_core.formats.text import encoding_of, printable

T = TypeVar("T")
_PEEKED_FILES, _PEEKED_BYTES = 20, 4096


def suffix(file: str) -> str:
    return posixpath.splitext(file)[1].lower()


def stem(file: str) -> str:
    return posixpath.splitext(posixpath.basename(file))[0]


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


def folders_of(root: Path, files: Iterable[str], fits: Callable[[str], object]) -> list[str]:
    """All these files in each folder where one begins as it should, so a broken one is reported."""
    return [
        file
        for group in by_folder(files).values()
        if any(fits(peek(root / file)) for file in group[:: len(group) // _PEEKED_FILES + 1])
        for file in group
    ]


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
