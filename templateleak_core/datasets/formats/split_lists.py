"""Files that list a split's pages: one on each line, as YOLO and Pascal VOC have, or as JSON."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.files.images import without_image_suffix
from templateleak_core.datasets.files.text import (
    SET_FILE_BYTES,
    as_list,
    as_object,
    as_text,
    read_json,
    read_text,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.split_names import normalise_split, prefer_outer


def path_parts(path: str) -> tuple[str, ...]:
    """Split a path into parts that compare equal whichever operating system wrote it."""
    text = unicodedata.normalize("NFC", path.strip().strip('"')).replace("\\", "/").casefold()
    return tuple(part for part in text.split("/") if part not in ("", ".", ".."))


def page_key(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Drop `images` and `labels` from a path's parts, so that an image and its labels agree."""
    return tuple(part for part in parts if part not in ("images", "labels"))


def read_json_lists(path: Path, name: str) -> dict[str, list[str]]:
    """Read an object with a list of documents for each split, as VRDU has."""
    content = as_object(read_json(path, name, SET_FILE_BYTES))
    lists = {split: list(filter(None, map(as_text, as_list(v)))) for split, v in content.items()}
    if not any(lists.values()):
        raise InputError(f'{name}: expected a list of documents for each split, as in "train": [].')
    return {normalise_split(split): names for split, names in lists.items() if names}


def listed_splits(
    root: Path, lists: Mapping[str, str], pages: Sequence[str], findings: Findings
) -> dict[int, list[str]]:
    """Return the splits of each listed page, by its index. `lists` gives each list file's split.

    `pages` are paths with no extension. A line means the page whose path ends most like it.
    """
    by_ending: dict[tuple[str, ...], list[int]] = defaultdict(list)
    keys = [page_key(parts[:-1]) + parts[-1:] for parts in map(path_parts, pages if lists else [])]
    for page, key in enumerate(keys):
        for cut in range(len(key)):
            by_ending[key[cut:]].append(page)

    @cache
    def best_pages(ending: tuple[str, ...], folder: tuple[str, ...]) -> list[int]:
        return [p for p in by_ending[ending] if keys[p][: len(folder)] == folder] or by_ending[
            ending
        ]

    found: dict[int, list[str]] = {}
    for file, named in zip(lists, prefer_outer(list(lists), list(lists.values())), strict=True):
        split, folder = named or lists[file], page_key(path_parts(file)[:-1])
        unknown, ambiguous = list[str](), list[str]()
        for number, line in enumerate(read_text(root / file, file).splitlines(), 1):
            if not (parts := path_parts(without_image_suffix(line.strip().strip('"')))):
                continue
            key = page_key(parts[:-1]) + parts[-1:]
            ending = next((key[cut:] for cut in range(len(key)) if key[cut:] in by_ending), None)
            best = best_pages(ending, folder) if ending else []
            if len(best) != 1:
                (ambiguous if best else unknown).append(f"line {number}")
                findings.unread[f"{line.strip()} (in {file})"] = split
            elif split not in found.setdefault(best[0], []):
                found[best[0]].append(split)
        for lines, cause in ((unknown, "no page"), (ambiguous, "more than one page")):
            if lines:
                count, examples = counted(len(lines), "line"), listed(lines)
                findings.warnings.append(f"{file}: {count} matched {cause}: {examples}.")
    return found
