"""Take the pages' splits from a table if there is one, and else from the data set itself."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.dataset import UNASSIGNED
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.loading.documents import Membership
from templateleak_core.datasets.loading.repair import Sheaf
from templateleak_core.datasets.loading.split_table import rows_by_old_split, splits_from_table
from templateleak_core.datasets.split_names import (
    MAX_SPLITS,
    STANDARD_SPLITS,
    prefer_outer,
    split_label,
    split_named,
    split_of_folders,
    split_of_path,
)

# MERGED: Give each page its split.

_TRAINVAL = re.compile(r"train[\W_]?val", re.IGNORECASE)
_MAX_PARTS_OFFERED = 16

Part = tuple[str, str]
"""What a group of pages is called in the data set, and the split that this stands for."""


def parts_from_files(
    sheaves: Sequence[Sheaf], files: Ints, root: Path, images: Sequence[str], findings: Findings
) -> tuple[list[Part], Ints]:
    """By what the data set states for a page, or else by its file's path. Also each page's part."""
    paths = [sheaf.file for sheaf in sheaves]
    splits = _splits_of_paths(paths, documents=bool(sheaves[0].digest))
    findings.split_source = "folder and file names"
    columns = [sheaf.splits for sheaf in sheaves]
    if any(column is not None and column.null_count < len(column) for column in columns):
        findings.split_source = "the data set's own lists or columns"
    elif not any(splits) and any(own := [_by_images(sheaf, images) for sheaf in sheaves]):
        columns, findings.split_source = own, "the folders of the images"
    elif not any(splits):
        only = split_named(root.name)
        splits = [only] * len(paths)
        findings.split_source = (
            "the folder's own name" if only else "nowhere: no folder or file name gives one"
        )
    parts = [
        (split, split) if split else (origin, UNASSIGNED)
        for split, origin in zip(splits, _origins(paths, splits), strict=True)
    ]
    if all(column is None for column in columns):
        return parts, files
    filled = [
        pa.nulls(len(sheaf.names), pa.string()) if column is None else column
        for sheaf, column in zip(sheaves, columns, strict=True)
    ]
    stated, labels = pd.factorize(pd.Series(pa.concat_arrays(filled), dtype="str"))
    if len(labels) > MAX_SPLITS:
        raise InputError(f"{paths[0]}: names over {MAX_SPLITS} splits. Is its split column right?")
    # A file's own path drops out once all of its pages have a stated split. An empty file's stays.
    kept = np.setdiff1d(np.arange(len(paths)), np.setdiff1d(files, files[stated < 0]))
    parts = [*(parts[file] for file in kept.tolist()), *((label, label) for label in labels)]
    return parts, np.where(stated >= 0, len(kept) + stated, np.searchsorted(kept, files))


def number_splits(
    parts: Sequence[Part], pages: Ints, renames: Mapping[str, str], findings: Findings
) -> tuple[tuple[str, ...], Ints]:
    """The splits in reading order and each page's index into them. `pages` indexes `parts`."""
    used = dict(parts)
    for wanted, split in renames.items():
        fitting = [name for name in used if name.casefold() == wanted.casefold()]
        fitting = fitting or [name for name in used if name == split_named(wanted)]
        word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", re.IGNORECASE)
        if not (fitting := fitting or list(filter(word.search, used))):
            raise InputError(
                f"No pages go by the name {wanted}. There are {listed(used, len(used))}."
            )
        used |= dict.fromkeys(fitting, split_label(split))
    if len(used) <= _MAX_PARTS_OFFERED:
        findings.parts = used
    present = set(used.values())
    others = sorted(present - {*STANDARD_SPLITS, UNASSIGNED})
    names = tuple(name for name in (*STANDARD_SPLITS, *others, UNASSIGNED) if name in present)
    indices = np.array([names.index(used[name]) for name, _ in parts])[pages]
    stray = [name for name, split in used.items() if split == UNASSIGNED != name]
    if stray and len(names) > 1:
        count = counted(int((indices == names.index(UNASSIGNED)).sum()), "page")
        findings.warnings.append(
            f"{count} in no split, marked {UNASSIGNED}, from {listed(stray, len(stray))}. "
            "Map that name to a split if they belong in one."
        )
    return names, indices.astype(np.int64)


def _by_images(sheaf: Sheaf, images: Sequence[str]) -> pa.Array | None:
    """Each page's split by the folders in its name or around its image, if any page has one."""
    if not images and not pc.any(pc.match_substring(sheaf.names, "/")).as_py():
        return None
    splits = [
        split_of_folders(name) or (split_of_folders(images[image]) if image >= 0 else None)
        for name, image in zip(sheaf.names.to_pylist(), sheaf.images.tolist(), strict=True)
    ]
    return pa.array(splits, pa.string()) if any(splits) else None


def _splits_of_paths(paths: list[str], *, documents: bool) -> list[str | None]:
    splits = prefer_outer(paths, list(map(split_of_path, paths)))
    if documents:
        # A document's own name may use a split's word in passing: "blood test.pdf".
        by_folder = list(map(split_of_folders, paths))
        if any(by_folder) or 2 * splits.count(None) >= len(paths):
            splits = by_folder
    if "train" in splits:  # Beside a train split, trainval only repeats it.
        return splits
    pairs = zip(paths, splits, strict=True)
    return [split or ("train" if _TRAINVAL.search(path) else None) for path, split in pairs]


def _origins(paths: list[str], splits: list[str | None]) -> list[str]:
    """For each path, the first folder or file name that sets it apart from those with a split."""
    if all(splits):
        return paths
    steps = [PurePosixPath(path).parts or (".",) for path in paths]
    known = [own for own, split in zip(steps, splits, strict=True) if split]
    shared = {own[:length] for own in known for length in range(1, len(own) + 1)}
    if not known:
        shared = {
            steps[0][:n]
            for n in range(1, len(steps[0]))
            if all(s[:n] == steps[0][:n] for s in steps)
        }
    return [
        next((own[n - 1] for n in range(1, len(own) + 1) if own[:n] not in shared), own[-1])
        for own in steps
    ]


def assign_splits(
    table: Path | None,
    split_names: Mapping[str, str],
    root: Path,
    images: Sequence[str],
    membership: Membership,
    names: pa.Array,
    sheaves: Sequence[Sheaf],
    files: Ints,
    findings: Findings,
) -> tuple[tuple[str, ...], Ints]:
    """The splits' names, and each page's index into them."""

    def own(findings: Findings) -> tuple[tuple[str, ...], Ints]:
        parts, rows = parts_from_files(sheaves, files, root, images, findings)
        return number_splits(parts, rows, split_names, findings)

    if table is None:
        return own(findings)
    known = rows_by_old_split(table)
    if len({name for name, _ in known}) < len(known):  # Only the old split tells those apart.
        splits, rows = own(Findings())
        pages = zip(names.to_pylist(), membership.names.to_pylist(), rows.tolist(), strict=True)
        found = [known.get((page, splits[r])) or known.get((d, splits[r])) for page, d, r in pages]
        if all(found):
            findings.split_source = f"the file {table.name}"
            rows, distinct = pd.factorize(pd.Series(found))
            return number_splits([(label, label) for label in distinct], rows, {}, findings)
    labels, rows = _table_splits(table, membership, names, sheaves, files, findings)
    return number_splits([(label, label) for label in labels], rows, split_names, findings)


def _table_splits(
    table: Path,
    membership: Membership,
    names: pa.Array,
    sheaves: Sequence[Sheaf],
    files: Ints,
    findings: Findings,
) -> tuple[list[str], Ints]:
    """The splits that the table gives, and each page's index into them."""
    encoded = membership.names.dictionary_encode()
    rows = encoded.indices.to_numpy().astype(np.int64)
    aliases = [(name,) for name in encoded.dictionary.to_pylist()]
    if membership.digests is not None:
        first = np.unique(rows, return_index=True)[1]
        aliases = [
            (*alias, sheaves[files[page]].file) for alias, page in zip(aliases, first, strict=True)
        ]
    labels, by_page = splits_from_table(table, aliases, names.to_pylist, findings)
    return labels, np.arange(len(names)) if by_page else rows
