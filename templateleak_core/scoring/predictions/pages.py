"""Find the page that each of a file's keys means: by id, by name or by stem."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.images import without_image_suffix
from templateleak_core.scoring.predictions.raw import YOLO, Raw

UNKNOWN, AMBIGUOUS = -1, -2


@dataclass(frozen=True, eq=False)
class PageMatch:
    method: str
    pages: Ints
    """For each key: its place among the split's pages, or UNKNOWN or AMBIGUOUS."""
    doubt: str | None = None
    """Why the method may be the wrong one."""

    @property
    def count(self) -> int:
        return int((self.pages >= 0).sum())


def stem(name: str) -> str:
    """The name with no folder, image extension or case; a number also loses its leading zeros."""
    bare = _bare(name).casefold()
    return (bare.lstrip("0") or "0") if bare.isdecimal() else bare


def match_pages(raw: Raw, dataset: Dataset, split: str, method: str | None) -> PageMatch:
    """Without a method, use the one that matches most keys. Names beat ids, which can restart."""
    table = dataset.page_table.iloc[dataset.split_pages(split)]
    own_names, own_ids = table["name"].tolist(), table["id"].fillna("").tolist()
    names = [name or key for name, key in zip(raw.page_names, raw.page_keys, strict=True)]
    lookups = {
        "name": lambda: _look_up(names, own_names, [_path, _base]),
        "id": lambda: _look_up(raw.page_keys, own_ids, [str.strip]),
        "stem": lambda: _look_up(names, own_names, [_bare, stem]),
    }
    named = raw.kind == YOLO or any(raw.page_names)
    order = ("name", "stem", "id") if named else ("name", "id", "stem")
    found = [PageMatch(way, lookups[way]()) for way in ([method] if method else order)]
    best = max(found, key=lambda match: match.count)
    if method is None and best.method == "id" and any(raw.page_names):
        known = _look_up(names, dataset.page_table["name"].tolist(), [_base, stem]) != UNKNOWN
        if known.mean() > 0.5:  # They are the data set's pages, and some split restarts its ids.
            return max(found[:2], key=lambda match: match.count)
        return replace(best, doubt=f"their names, such as {names[0]}, are not the data set's")
    rivals = [m for m in found if m.count == best.count and (m.pages != best.pages).any()]
    if rivals and not named:
        return replace(best, doubt=f"{rivals[0].method} fits as many and gives other pages")
    return best


def _path(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).replace("\\", "/")


def _base(name: str) -> str:
    return _path(name).rpartition("/")[2]


def _bare(name: str) -> str:
    return without_image_suffix(_base(name))


def _look_up(
    keys: Sequence[str], own: Sequence[str], forms: Iterable[Callable[[str], str]]
) -> Ints:
    """Try each form of the names in turn, on the keys that are still unknown."""
    found = np.full(len(keys), UNKNOWN)
    for form in forms:
        if not len(waiting := np.flatnonzero(found == UNKNOWN)):
            break
        index: dict[str, int] = {}
        for page, name in enumerate(map(form, own)):
            index[name] = AMBIGUOUS if name in index else page
        index.pop("", None)
        found[waiting] = [index.get(form(keys[key]), UNKNOWN) for key in waiting.tolist()]
    return found
