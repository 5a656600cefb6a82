"""Find the data set's page and class for each prediction, and record how each was found."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.images import without_image_suffix
from templateleak_core.scoring.predictions.raw import (
    COCO,
    JOB,
    ULTRALYTICS,
    YOLO,
    RawDetections,
    RawPredictions,
)

UNKNOWN, AMBIGUOUS = -1, -2
LEFT_OUT = -1
_SAME_CLASS = {"textbox": "text", "textinput": "text", "choicebutton": "checkbox"}
"""FFDNet's words for CommonForms' classes."""


@dataclass(frozen=True)
class ClassMatch:
    """One predicted class, and the index of the data set's class that it is scored as."""

    id: str
    name: str | None
    index: int
    method: str
    """`name`, `id`, `position` or `choice`; `none` if no class matched."""


@dataclass(frozen=True, eq=False)
class PageMatch:
    method: str
    pages: Ints
    """For each page key: its index among the split's pages, or UNKNOWN or AMBIGUOUS."""
    doubt: str | None = None
    """Why the method may be the wrong one."""

    @property
    def count(self) -> int:
        return int((self.pages >= 0).sum())


@dataclass(frozen=True, eq=False)
class MappedPredictions:
    """How a model's predictions were mapped to a split's pages and classes.

    A task may subclass it to add the predictions themselves.
    """

    kind: str
    page_method: str
    matched_pages: int
    unmatched_pages: int
    classes: tuple[ClassMatch, ...]
    warnings: tuple[str, ...]

    def to_dict(self, class_names: tuple[str, ...]) -> dict[str, Any]:
        return {
            "format": self.kind,
            "pages_by": self.page_method,
            "matched_pages": self.matched_pages,
            "unmatched_pages": self.unmatched_pages,
            "classes": [
                {
                    "id": match.id,
                    "name": match.name,
                    "class": None if match.index == LEFT_OUT else class_names[match.index],
                    "by": match.method,
                }
                for match in self.classes
            ],
        }


def find_pages(raw: RawPredictions, dataset: Dataset, split: str, method: str | None) -> PageMatch:
    """Match the predictions' page keys to a split's pages. It is an error if none matches."""
    if raw.kind == JOB:
        return PageMatch("position", np.array(raw.page_keys, np.int64))
    found = match_pages(raw, dataset, split, method)
    if raw.page_keys and not found.count:
        raise InputError(_no_match_message(raw, dataset, split, method))
    return found


def match_pages(raw: RawPredictions, dataset: Dataset, split: str, method: str | None) -> PageMatch:
    """Match by `method`, or else by whichever matches most. Names beat ids, which can restart."""
    table = dataset.page_table.iloc[dataset.split_pages(split)]
    known_names, known_ids = table["name"].tolist(), table["id"].fillna("").tolist()
    names = [name or key for name, key in zip(raw.page_names, raw.page_keys, strict=True)]
    lookups = {
        "name": lambda: _look_up(names, known_names, [_normal_path, _file_name]),
        "id": lambda: _look_up(raw.page_keys, known_ids, [str.strip]),
        "stem": lambda: _look_up(names, known_names, [_without_suffix, stem]),
    }
    named = raw.kind == YOLO or any(raw.page_names)
    order = ("name", "stem", "id") if named else ("name", "id", "stem")
    found = [PageMatch(way, lookups[way]()) for way in ([method] if method else order)]
    best = max(found, key=lambda match: match.count)
    if method is None and best.method == "id" and any(raw.page_names):
        known = _look_up(names, dataset.page_table["name"].tolist(), [_file_name, stem]) != UNKNOWN
        if known.mean() > 0.5:  # They are the data set's pages, and some split restarts its ids.
            return max(found[:2], key=lambda match: match.count)
        return replace(best, doubt=f"their names, such as {names[0]}, are not the data set's")
    rivals = [m for m in found if m.count == best.count and (m.pages != best.pages).any()]
    if rivals and not named:
        return replace(best, doubt=f"{rivals[0].method} matches as many, to different pages")
    return best


def page_warnings(raw: RawPredictions, found: PageMatch, split: str) -> list[str]:
    warnings = []
    for code, cause in ((UNKNOWN, "no page"), (AMBIGUOUS, "more than one page")):
        if len(keys := np.flatnonzero(found.pages == code)):
            names = (raw.page_names[key] or raw.page_keys[key] for key in keys)
            warnings.append(
                f"{counted(len(keys), 'unmatched page')} left out, matching {cause} of the "
                f"{split} split by {found.method}: {listed(names, len(keys))}."
            )
    if repeated := found.count - len(np.unique(found.pages[found.pages >= 0])):
        warnings.append(
            f"{counted(repeated, 'page')} in the predictions matched a page that another had "
            "matched too, so they are scored together."
        )
    if found.doubt:
        warnings.append(
            f"Pages are matched by {found.method}, but {found.doubt}. If the score is too low, "
            "check the mapping."
        )
    return warnings


def unpredicted_warning(dataset: Dataset, rows: Ints, items: str) -> str:
    names = listed((dataset.page_name(int(row)) for row in rows), len(rows))
    pages = counted(len(rows), "annotated page")
    return f"No prediction for {pages}, whose {items} count as missed: {names}."


def _no_match_message(raw: RawPredictions, dataset: Dataset, split: str, method: str | None) -> str:
    start = (
        f"{raw.source}: none of its {counted(len(raw.page_keys), 'page')}, such as "
        f"{raw.page_names[0] or raw.page_keys[0]}, matches one page of the {split} split by "
        f"{method or 'id, name or stem'}."
    )
    for other in dataset.splits:
        if match_pages(raw, dataset, other, method).count:
            return f"{start} They look like predictions for the {other} split."
    example = dataset.page_name(int(dataset.split_pages(split)[0]))
    return f"{start} Its pages have names such as {example}."


def stem(name: str) -> str:
    """Drop the folder, the image extension and the case of a name, and a number's leading zeros."""
    bare = _without_suffix(name).casefold()
    return (bare.lstrip("0") or "0") if bare.isdecimal() else bare


def _normal_path(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).replace("\\", "/")


def _file_name(name: str) -> str:
    return _normal_path(name).rpartition("/")[2]


def _without_suffix(name: str) -> str:
    return without_image_suffix(_file_name(name))


def _look_up(
    keys: Sequence[str], known: Sequence[str], forms: Iterable[Callable[[str], str]]
) -> Ints:
    """Find each key among `known`, trying each form of the names on the keys still unmatched."""
    found = np.full(len(keys), UNKNOWN)
    for form in forms:
        if not len(waiting := np.flatnonzero(found == UNKNOWN)):
            break
        index: dict[str, int] = {}
        for page, name in enumerate(map(form, known)):
            index[name] = AMBIGUOUS if name in index else page
        index.pop("", None)
        found[waiting] = [index.get(form(keys[key]), UNKNOWN) for key in waiting.tolist()]
    return found


def match_classes(
    raw: RawDetections, dataset: Dataset, split: str, choices: Mapping[str, str | None]
) -> list[ClassMatch]:
    """Match each of `raw.class_ids`. `choices` maps a predicted id or name to a class name."""
    numbering, method = dataset.class_ids[split], "id"
    if raw.kind != COCO:
        numbering, method = _by_position(dataset, split, int(raw.kind == ULTRALYTICS)), "position"
    named = {
        class_id: index
        for class_id, name in raw.class_names.items()
        if (index := _class_named(name, dataset)) is not None
    }
    # Numbers may settle the remaining classes only if they agree with every name that did match.
    agree = all(numbering.get(class_id) == index for class_id, index in named.items())
    matches = []
    for class_id in raw.class_ids:
        name = raw.class_names.get(class_id)
        written_as_name = None if class_id.isdecimal() else _class_named(class_id, dataset)
        if key := next((key for key in (class_id, name) if key in choices), None):
            found = _chosen_class(choices[key], dataset), "choice"
        elif class_id in named:
            found = named[class_id], "name"
        elif written_as_name is not None:
            found = written_as_name, "name"
        elif agree and class_id in numbering:
            found = numbering[class_id], method
        else:
            found = LEFT_OUT, "none"
        matches.append(ClassMatch(class_id, name, *found))
    return matches


def _by_position(dataset: Dataset, split: str, first: int) -> dict[str, int]:
    """Number the classes as a YOLO model trained on this data set would: in order of their ids."""
    by_id = dataset.class_ids[split]
    for other in dataset.class_ids.values():  # A split need not mention every class.
        by_id = {i: index for i, index in other.items() if index not in by_id.values()} | by_id
    order = [by_id[key] for key in sorted(by_id, key=lambda i: (len(i) * i.isdecimal(), i))]
    if "0" in by_id and len(order) > 1 and dataset.format == "coco":
        # Roboflow's COCO export begins with an unused parent class that its YOLO export lacks.
        order = order if dataset.class_counts.iloc[order[0]].any() else order[1:]
    return {str(number): index for number, index in enumerate(order, first)}


def _name_key(name: str) -> str:
    word = re.sub(r"[\s_-]+", "", name).casefold()
    return _SAME_CLASS.get(word, word)


def _class_named(name: str, dataset: Dataset) -> int | None:
    if name in dataset.classes:
        return dataset.classes.index(name)
    alike = [i for i, known in enumerate(dataset.classes) if _name_key(known) == _name_key(name)]
    return alike[0] if len(alike) == 1 else None


def _chosen_class(name: str | None, dataset: Dataset) -> int:
    index = _class_named(name, dataset) if name else LEFT_OUT
    if index is None:
        raise InputError(
            f"The class map names {name}, but the classes are {', '.join(dataset.classes)}."
        )
    return index
