"""Text files that list a split's pages, one on each line, as YOLO and Pascal VOC have."""

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from templateleak_core._runtime.phrases import counted, listed, printable
from templateleak_core.datasets.files.images import without_image_suffix
from templateleak_core.datasets.files.text import encoding_of, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.split_names import prefer_outer, split_in, split_of_folders

# MERGED: For formats that keep each page in a file of its own.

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


def short_names(files: Sequence[str]) -> list[str]:
    """Each file's name; with its folders if another file of its split has the same."""
    keys = [(split_of_folders(file), posixpath.basename(file)) for file in files]
    repeats = Counter(keys)
    pairs = zip(files, keys, strict=True)
    return [printable(file if repeats[key] > 1 else key[1]) for file, key in pairs]


def path_parts(path: str) -> tuple[str, ...]:
    """A path as it can be compared, whichever machine wrote it."""
    text = unicodedata.normalize("NFC", path.strip().strip('"')).replace("\\", "/").casefold()
    return tuple(part for part in text.split("/") if part not in ("", ".", ".."))


def listed_splits(
    root: Path, lists: Mapping[str, str], pages: Sequence[str], findings: Findings
) -> dict[int, list[str]]:
    """The splits of each page that a list names. `lists` gives each list file's split.

    `pages` are paths with no extension. A line means the page whose path ends most like it.
    """
    by_stem: dict[str, list[tuple[int, tuple[str, ...]]]] = {}
    for page, parts in enumerate(map(path_parts, pages if lists else [])):
        by_stem.setdefault(parts[-1] if parts else "", []).append((page, _plain(parts)))
    found: dict[int, list[str]] = {}
    for file, named in zip(lists, prefer_outer(list(lists), list(lists.values())), strict=True):
        split, beside = named or lists[file], _plain(path_parts(file)[:-1])
        unknown, unclear = list[str](), list[str]()
        for number, line in enumerate(read_text(root / file, file).splitlines(), 1):
            if not (parts := path_parts(without_image_suffix(line.strip().strip('"')))):
                continue
            fits = {
                page: (common_tail(_plain(parts), own), own[: len(beside)] == beside)
                for page, own in by_stem.get(parts[-1], [])
            }
            top = max(fits.values(), default=None)
            best = [page for page, fit in fits.items() if fit == top]
            if len(best) != 1:
                (unclear if best else unknown).append(f"line {number}")
            elif split not in found.setdefault(best[0], []):
                found[best[0]].append(split)
        for lines, cause in ((unknown, "no page"), (unclear, "more than one page")):
            if lines:
                count = counted(len(lines), "line")
                findings.warnings.append(
                    f"{file}: {count} fit {cause}: {listed(lines, len(lines))}."
                )
    return found


def _plain(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part for part in parts if part not in ("images", "labels"))
