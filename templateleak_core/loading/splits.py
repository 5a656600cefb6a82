"""Give each page its split."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from templateleak_core.arrays import Ints
from templateleak_core.dataset import UNASSIGNED, Findings
from templateleak_core.formats.split_names import (
    STANDARD_SPLITS,
    split_named,
    split_of_folders,
    split_of_path,
)
from templateleak_core.loading.repair import Sheaf
from templateleak_core.phrases import counted, listed

_TRAINVAL = re.compile(r"train[\W_]?val", re.IGNORECASE)


def splits_from_names(sheaves: Sequence[Sheaf], root: Path, findings: Findings) -> list[str]:
    """Each file's split."""
    files = [sheaf.file for sheaf in sheaves]
    splits = list(map(split_of_path, files))
    if sheaves[0].digest:
        # A document's own name may use a split's word in passing: "blood test.pdf".
        by_folder = list(map(split_of_folders, files))
        if any(by_folder) or 2 * splits.count(None) >= len(files):
            splits = by_folder
    if "train" not in splits:
        # Beside a train split, trainval only repeats it.
        splits = [
            split or ("train" if _TRAINVAL.search(file) else None)
            for file, split in zip(files, splits, strict=True)
        ]
    if not any(splits):
        only = split_named(root.name)
        findings.split_source = (
            "the folder's own name" if only else "nowhere: no folder or file name gives one"
        )
        return [only or UNASSIGNED] * len(files)
    findings.split_source = "folder and file names"
    if stray := [file for file, split in zip(files, splits, strict=True) if split is None]:
        findings.warnings.append(
            f"{counted(len(stray), 'file')} in no split, marked {UNASSIGNED}: "
            f"{listed(stray, len(stray))}."
        )
    return [split or UNASSIGNED for split in splits]


def number_splits(labels: Sequence[str], pages: Ints) -> tuple[tuple[str, ...], Ints]:
    """The splits in reading order and each page's index into them. `pages` indexes `labels`."""
    present = set(labels)
    others = sorted(present - {*STANDARD_SPLITS, UNASSIGNED})
    names = tuple(name for name in (*STANDARD_SPLITS, *others, UNASSIGNED) if name in present)
    return names, np.array([names.index(label) for label in labels], np.int64)[pages]
