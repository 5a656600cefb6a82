"""Find the data set's class for each class that a model predicts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.predictions.raw import COCO, ULTRALYTICS, RawDetections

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
