"""Match classes across files by name, since each file may number them differently."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.text import class_key
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.loading.repair import RepairedFile

MAX_CLASSES = 1 << 15


def merge_classes(
    files: Sequence[RepairedFile], findings: Findings
) -> tuple[tuple[str, ...], Ints, list[dict[str, int]]]:
    """Return the class names, each box's index into them, and each file's map from id to index."""
    names_by_id: dict[str, set[str]] = defaultdict(set)
    index: dict[str, int] = {}
    spelling = _common_spellings(files, findings)
    for file in files:
        for class_id, name in file.class_names.items():
            names_by_id[class_id].add(spelling[name])
            index.setdefault(spelling[name], len(index))
    same_numbering = all(len(names) == 1 for names in names_by_id.values())

    def name_of(file: RepairedFile, class_id: str) -> str:
        if class_id in file.class_names:
            return spelling[file.class_names[class_id]]
        borrowed = same_numbering and class_id in names_by_id
        name = min(names_by_id[class_id]) if borrowed else f"class {class_id}"
        findings.warnings.append(
            f'{file.path}: class id {class_id} is used but not declared; it is read as "{name}".'
        )
        return name

    box_classes, id_maps = [], []
    for file in files:
        codes = [index.setdefault(name_of(file, i), len(index)) for i in file.class_ids]
        if len(index) > MAX_CLASSES:
            raise InputError(f"{file.path}: the data set has over {MAX_CLASSES:,} classes.")
        box_classes.append(np.array(codes, np.int32)[file.box_classes])
        declared = {i: index[spelling[name]] for i, name in file.class_names.items()}
        id_maps.append(declared | dict(zip(file.class_ids, codes, strict=True)))
    return tuple(index), np.concatenate(box_classes), id_maps


def _common_spellings(files: Sequence[RepairedFile], findings: Findings) -> dict[str, str]:
    """Map each declared class name to the spelling that the data set will use.

    `Check Box` and `checkbox` are one class, unless some file's list of classes has both. A letter
    in two cases is two classes wherever one file has both, as in a data set of characters.
    """
    lists = dict.fromkeys((tuple(file.class_names.values()), file.typed_classes) for file in files)
    declarations = [
        [name for name in names if len(name) == 1 or not typed] for names, typed in lists
    ]
    variants: dict[str, dict[str, None]] = defaultdict(dict)
    for names, _ in lists:
        for name in names:
            variants[class_key(name)][name] = None
    spelling: dict[str, str] = {}
    for first, *others in variants.values():
        distinct = others and any(len({first, *others} & set(names)) > 1 for names in declarations)
        spelling |= {name: name if distinct else first for name in (first, *others)}
        if others and (len(first) > 1 or not distinct):  # "a" beside "A" needs no warning.
            quoted = " and ".join(f'"{name}"' for name in others)
            outcome = "kept apart, since one file has both" if distinct else "read as one"
            findings.warnings.append(f'The class "{first}" is also spelt {quoted}: {outcome}.')
    return spelling


def ids_by_split(
    id_maps: Sequence[dict[str, int]], page_files: Ints, page_splits: Ints, splits: Sequence[str]
) -> dict[str, dict[str, int]]:
    """Return each split's map from class id to index. Where its files disagree, the first wins."""
    found: dict[str, dict[str, int]] = {split: {} for split in splits}
    for index, split in enumerate(splits):
        for file in np.flatnonzero(np.bincount(page_files[page_splits == index]))[::-1]:
            found[split] |= id_maps[file]
    return found
