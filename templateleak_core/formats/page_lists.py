"""Text files that list a split's pages, one on each line, as YOLO and Pascal VOC have."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from templateleak_core.dataset import Findings
from templateleak_core.formats.folders import common_tail
from templateleak_core.formats.images import without_image_suffix
from templateleak_core.formats.text import read_text
from templateleak_core.phrases import counted, listed
from templateleak_core.split_names import prefer_outer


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
