"""Match classes across files by name, since each file may number them its own way."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.files.text import class_key
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.loading.repair import Sheaf

MAX_CLASSES = 1 << 15


def merge_classes(
    sheaves: Sequence[Sheaf], findings: Findings
) -> tuple[tuple[str, ...], Ints, list[dict[str, int]]]:
    """The class names, every box's index into them, and each file's ids with their index."""
    declared: dict[str, set[str]] = defaultdict(set)
    index: dict[str, int] = {}
    spelling = _common_spellings(sheaves, findings)
    for sheaf in sheaves:
        for class_id, name in sheaf.class_names.items():
            declared[class_id].add(spelling[name])
            index.setdefault(spelling[name], len(index))
    same_numbering = all(len(names) == 1 for names in declared.values())

    def name_of(sheaf: Sheaf, class_id: str) -> str:
        if class_id in sheaf.class_names:
            return spelling[sheaf.class_names[class_id]]
        borrowed = same_numbering and class_id in declared
        name = min(declared[class_id]) if borrowed else f"class {class_id}"
        findings.warnings.append(
            f'{sheaf.file}: class id {class_id} is used but not declared; it is read as "{name}".'
        )
        return name

    columns, numberings = [], []
    for sheaf in sheaves:
        codes = [index.setdefault(name_of(sheaf, i), len(index)) for i in sheaf.class_ids]
        if len(index) > MAX_CLASSES:
            raise InputError(f"{sheaf.file}: the data set has over {MAX_CLASSES:,} classes.")
        columns.append(np.array(codes, np.int32)[sheaf.box_classes])
        stated = {i: index[spelling[name]] for i, name in sheaf.class_names.items()}
        numberings.append(stated | dict(zip(sheaf.class_ids, codes, strict=True)))
    return tuple(index), np.concatenate(columns), numberings


def _common_spellings(sheaves: Sequence[Sheaf], findings: Findings) -> dict[str, str]:
    """The name to use for each declared one.

    `Check Box` and `checkbox` are one class, unless some file declares both.
    """
    declarations = dict.fromkeys(tuple(sheaf.class_names.values()) for sheaf in sheaves)
    alike: dict[str, dict[str, None]] = defaultdict(dict)
    for names in declarations:
        for name in names:
            alike[class_key(name)][name] = None
    spelling: dict[str, str] = {}
    for first, *others in alike.values():
        apart = others and any(len({first, *others} & set(names)) > 1 for names in declarations)
        spelling |= {name: name if apart else first for name in (first, *others)}
        if others and (len(first) > 1 or not apart):  # Single letters are classes of their own.
            quoted = " and ".join(f'"{name}"' for name in others)
            outcome = "kept apart, since one file has both" if apart else "read as one"
            findings.warnings.append(f'The class "{first}" is also spelt {quoted}: {outcome}.')
    return spelling


def ids_by_split(
    numberings: Sequence[dict[str, int]], files: Ints, page_splits: Ints, splits: Sequence[str]
) -> dict[str, dict[str, int]]:
    """Each split's class ids. If its files disagree about one, the first file decides."""
    found: dict[str, dict[str, int]] = {}
    for index, split in enumerate(splits):
        found[split] = {}
        for file in np.flatnonzero(np.bincount(files[page_splits == index]))[::-1]:
            found[split] |= numberings[file]
    return found
