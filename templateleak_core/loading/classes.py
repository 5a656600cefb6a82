"""Match classes across files by name, since each file may number them its own way."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from templateleak_core.arrays import Ints
from templateleak_core.dataset import Findings
from templateleak_core.errors import InputError
from templateleak_core.loading.repair import Sheaf

MAX_CLASSES = 1 << 15


def merge_classes(sheaves: Sequence[Sheaf], findings: Findings) -> tuple[tuple[str, ...], Ints]:
    """The data set's class names, and every box's index into them."""
    declared: dict[str, set[str]] = defaultdict(set)
    index: dict[str, int] = {}
    for sheaf in sheaves:
        for class_id, name in sheaf.class_names.items():
            declared[class_id].add(name)
            index.setdefault(name, len(index))
    same_numbering = all(len(names) == 1 for names in declared.values())

    def name_of(sheaf: Sheaf, class_id: str) -> str:
        if class_id in sheaf.class_names:
            return sheaf.class_names[class_id]
        borrowed = same_numbering and class_id in declared
        name = min(declared[class_id]) if borrowed else f"class {class_id}"
        findings.warnings.append(
            f'{sheaf.file}: class id {class_id} is used but not declared; it is read as "{name}".'
        )
        return name

    columns = []
    for sheaf in sheaves:
        codes = [index.setdefault(name_of(sheaf, i), len(index)) for i in sheaf.class_ids]
        if len(index) > MAX_CLASSES:
            raise InputError(f"{sheaf.file}: the data set has over {MAX_CLASSES:,} classes.")
        columns.append(np.array(codes, np.int32)[sheaf.box_classes])
    return tuple(index), np.concatenate(columns)
