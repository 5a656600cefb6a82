"""Give each page its split: from a splits file if there is one, and else from the data set."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import UNASSIGNED, Origin
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.loading.documents import PageDocuments
from templateleak_core.datasets.loading.repair import Pages, RepairedFile
from templateleak_core.datasets.loading.splits_file import read_exported_splits, read_splits
from templateleak_core.datasets.split_names import (
    MAX_SPLITS,
    STANDARD_SPLITS,
    normalise_split,
    prefer_outer,
    split_named,
    split_of_folders,
    split_of_path,
)

_TRAINVAL = re.compile(r"train[\W_]?val", re.IGNORECASE)
_MAX_SUBSETS_OFFERED = 16
"""The user is offered the subsets to map to other splits only if there are at most this many."""

_Subset = tuple[str, str]
"""What the data set calls a group of pages, such as a folder's name, and the split that it is."""


def assign_splits(
    pages: Pages,
    parts: Sequence[slice],
    documents: PageDocuments,
    origin: Origin,
    root: Path,
    images: Sequence[str],
    findings: Findings,
) -> tuple[tuple[str, ...], Ints]:
    """Return the splits' names, and each page's index into them. `parts` cut files by format."""

    def without_table(findings: Findings) -> tuple[tuple[str, ...], Ints]:
        subsets, rows = _subsets_in_data(pages, parts, root, images, findings)
        return _number_splits(subsets, rows, origin.split_names, findings)

    if origin.splits is None:
        return without_table(findings)
    table = Path(origin.splits)
    exported = read_exported_splits(table)
    if len({name for name, _ in exported}) < len(exported):
        # A name recurs in the table, and only its old split tells those pages apart.
        old_splits, rows = without_table(Findings())
        names = zip(pages.names.to_pylist(), documents.names.to_pylist(), strict=True)
        found = [
            exported.get((page, old_splits[row])) or exported.get((document, old_splits[row]))
            for (page, document), row in zip(names, rows.tolist(), strict=True)
        ]
        if all(found):
            findings.split_source = f"the file {table.name}"
            rows, distinct = pd.factorize(pd.Series(found))
            return _number_splits([(label, label) for label in distinct], rows, {}, findings)
    encoded = documents.names.dictionary_encode()
    rows = encoded.indices.to_numpy().astype(np.int64)
    aliases = [(name,) for name in encoded.dictionary.to_pylist()]
    if documents.digests is not None:  # The table may name a document by its file's path.
        files = pages.file_indices[np.unique(rows, return_index=True)[1]]
        aliases = [(*a, pages.files[file].path) for a, file in zip(aliases, files, strict=True)]
    labels, by_page = read_splits(table, aliases, pages.names.to_pylist, findings)
    rows = np.arange(len(rows)) if by_page else rows
    return _number_splits([(label, label) for label in labels], rows, origin.split_names, findings)


def _subsets_in_data(
    pages: Pages, parts: Sequence[slice], root: Path, images: Sequence[str], findings: Findings
) -> tuple[list[_Subset], Ints]:
    """Return the subsets, and each page's index into them. A stated split overrides a path."""
    files, page_files = pages.files, pages.file_indices
    paths = [file.path for file in files]
    splits = _splits_of_paths(paths, [bool(file.digest) for file in files])
    columns, sources = [file.splits for file in files], []
    for part in parts:
        if any(c is not None and c.null_count < len(c) for c in columns[part]):
            sources.append("the data set's own lists or columns")
        elif any(splits[part]):
            sources.append("folder and file names")
        elif any(by_image := [_splits_of_images(file, images) for file in files[part]]):
            columns[part] = by_image
            sources.append("the folders of the images")
    findings.split_source = ", and from ".join(dict.fromkeys(sources))
    if not sources:
        only = split_named(root.name)
        splits = [only] * len(paths)
        findings.split_source = (
            "the folder's own name" if only else "nowhere: no folder or file name gives one"
        )
    subsets = [
        (split, split) if split else (name, UNASSIGNED)
        for split, name in zip(splits, _distinguishing_names(paths, splits), strict=True)
    ]
    if all(column is None for column in columns):
        return subsets, page_files
    filled = [
        pa.nulls(len(file.names), pa.string()) if column is None else column
        for file, column in zip(files, columns, strict=True)
    ]
    stated, labels = pd.factorize(pd.Series(pa.concat_arrays(filled), dtype="str"))
    if len(labels) > MAX_SPLITS:
        raise InputError(f"{paths[0]}: names over {MAX_SPLITS} splits. Is its split column right?")
    # A file's subset is dropped once all of its pages have a stated split. An empty file's stays.
    kept = np.setdiff1d(np.arange(len(paths)), np.setdiff1d(page_files, page_files[stated < 0]))
    subsets = [*(subsets[file] for file in kept.tolist()), *((label, label) for label in labels)]
    return subsets, np.where(stated >= 0, len(kept) + stated, np.searchsorted(kept, page_files))


def _number_splits(
    subsets: Sequence[_Subset], page_subsets: Ints, renames: Mapping[str, str], findings: Findings
) -> tuple[tuple[str, ...], Ints]:
    """Apply the user's renames. Return the splits, standard ones first, and each page's index."""
    split_of = dict(subsets)
    for wanted, split in renames.items():
        matches = [name for name in split_of if name.casefold() == wanted.casefold()]
        matches = matches or [name for name in split_of if name == split_named(wanted)]
        word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", re.IGNORECASE)
        if not (matches := matches or list(filter(word.search, split_of))):
            known = listed(split_of)
            raise InputError(f"No group of pages is called {wanted}. The names are {known}.")
        split_of |= dict.fromkeys(matches, normalise_split(split))
    if len(split_of) <= _MAX_SUBSETS_OFFERED:
        findings.parts = split_of
    present = set(split_of.values())
    others = sorted(present - {*STANDARD_SPLITS, UNASSIGNED})
    names = tuple(name for name in (*STANDARD_SPLITS, *others, UNASSIGNED) if name in present)
    indices = np.array([names.index(split_of[name]) for name, _ in subsets])[page_subsets]
    unmapped = [name for name, split in split_of.items() if split == UNASSIGNED != name]
    if unmapped and len(names) > 1:
        count = counted(int((indices == names.index(UNASSIGNED)).sum()), "page")
        findings.warnings.append(
            f"{count} in no split, marked {UNASSIGNED}, from {listed(unmapped)}. "
            "Map that name to a split if they belong in one."
        )
    return names, indices.astype(np.int64)


def _splits_of_images(file: RepairedFile, images: Sequence[str]) -> pa.Array | None:
    """Return each page's split by the folders in its name or image path, if any has one."""
    if not images and not pc.any(pc.match_substring(file.names, "/")).as_py():
        return None
    splits = [
        split_of_folders(name) or (split_of_folders(images[image]) if image >= 0 else None)
        for name, image in zip(file.names.to_pylist(), file.images.tolist(), strict=True)
    ]
    return pa.array(splits, pa.string()) if any(splits) else None


def _splits_of_paths(paths: list[str], is_pdf: list[bool]) -> list[str | None]:
    splits = prefer_outer(paths, list(map(split_of_path, paths)))
    if pdfs := [place for place, flag in enumerate(is_pdf) if flag]:
        # A document's name may use a split's word in passing: "blood test.pdf".
        by_folder = list(map(split_of_folders, paths))
        others = (split for split, flag in zip(splits, is_pdf, strict=True) if not flag)
        if any(by_folder) or any(others) or 2 * sum(not splits[p] for p in pdfs) >= len(pdfs):
            for place in pdfs:
                splits[place] = by_folder[place]
    if "train" in splits:  # Beside a train split, trainval only repeats it.
        return splits
    pairs = zip(paths, splits, strict=True)
    return [split or ("train" if _TRAINVAL.search(path) else None) for path, split in pairs]


def _distinguishing_names(paths: list[str], splits: list[str | None]) -> list[str]:
    """Return each path's first folder or file name that no path with a split shares."""
    if all(splits):
        return paths
    all_parts = [PurePosixPath(path).parts or (".",) for path in paths]
    known = [parts for parts, split in zip(all_parts, splits, strict=True) if split]
    shared = {parts[:n] for parts in known for n in range(1, len(parts) + 1)}
    if not known:  # Then skip the folders that all paths have in common.
        first = all_parts[0]
        folders = (first[:n] for n in range(1, len(first)))
        shared = {f for f in folders if all(parts[: len(f)] == f for parts in all_parts)}
    return [
        next((part for n, part in enumerate(parts, 1) if parts[:n] not in shared), parts[-1])
        for parts in all_parts
    ]
