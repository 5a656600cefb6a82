"""Text files that list a split's pages, one on each line, as YOLO and Pascal VOC have."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from templateleak_core._runtime.messages import counted, listed
from templateleak_core.datasets.dataset import Findings
from templateleak_core.datasets.files.folders import common_tail
from templateleak_core.datasets.files.images import without_image_suffix
from templateleak_core.datasets.files.text import read_text
from templateleak_core.datasets.split_names import prefer_outer


def path_parts(path: str) -> tuple[str, ...]:
    """Split a path into parts that compare equal whichever operating system wrote it."""
    text = unicodedata.normalize("NFC", path.strip().strip('"')).replace("\\", "/").casefold()
    return tuple(part for part in text.split("/") if part not in ("", ".", ".."))


def page_key(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Drop `images` and `labels` from a path's parts, so that an image and its labels agree."""
    return tuple(part for part in parts if part not in ("images", "labels"))


def listed_splits(
    root: Path, lists: Mapping[str, str], pages: Sequence[str], findings: Findings
) -> dict[int, list[str]]:
    """Return the splits of each listed page, by its index. `lists` gives each list file's split.

    `pages` are paths with no extension. A line means the page whose path ends most like it.
    """
    by_stem: dict[str, list[tuple[int, tuple[str, ...]]]] = {}
    for page, parts in enumerate(map(path_parts, pages if lists else [])):
        by_stem.setdefault(parts[-1] if parts else "", []).append((page, page_key(parts)))
    found: dict[int, list[str]] = {}
    for file, named in zip(lists, prefer_outer(list(lists), list(lists.values())), strict=True):
        split, folder = named or lists[file], page_key(path_parts(file)[:-1])
        unknown, ambiguous = list[str](), list[str]()
        for number, line in enumerate(read_text(root / file, file).splitlines(), 1):
            if not (parts := path_parts(without_image_suffix(line.strip().strip('"')))):
                continue
            fits = {
                page: (common_tail(page_key(parts), key), key[: len(folder)] == folder)
                for page, key in by_stem.get(parts[-1], [])
            }
            top = max(fits.values(), default=None)
            best = [page for page, fit in fits.items() if fit == top]
            if len(best) != 1:
                (ambiguous if best else unknown).append(f"line {number}")
            elif split not in found.setdefault(best[0], []):
                found[best[0]].append(split)
        for lines, cause in ((unknown, "no page"), (ambiguous, "more than one page")):
            if lines:
                count, examples = counted(len(lines), "line"), listed(lines)
                findings.warnings.append(f"{file}: {count} matched {cause}: {examples}.")
    return found
