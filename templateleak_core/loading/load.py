"""Load a data set: recognise it, read it, repair it, and find its documents and splits."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core.arrays import Ints, in_several, offsets_of
from templateleak_core.dataset import Boxes, Dataset, Findings
from templateleak_core.errors import InputError
from templateleak_core.formats.split_names import split_of_folders, split_of_path
from templateleak_core.formats.text import printable
from templateleak_core.loading import stored
from templateleak_core.loading.classes import ids_by_split, merge_classes
from templateleak_core.loading.documents import Membership, assign_documents, tabulate_documents
from templateleak_core.loading.repair import Sheaf, repair
from templateleak_core.loading.repeats import repeat_warnings
from templateleak_core.loading.source import Source, existing_path, find_source, stamp
from templateleak_core.loading.split_table import splits_from_table
from templateleak_core.loading.splits import number_splits, splits_from_names
from templateleak_core.phrases import counted
from templateleak_core.progress import Progress, silent
from templateleak_core.workspace import cache as disk

VERSION = 3
"""Part of every cache key. Raise it whenever the same files would load differently."""


def load(
    path: str | os.PathLike[str],
    *,
    splits: str | os.PathLike[str] | None = None,
    document_pattern: str | None = None,
    cache: bool = True,
) -> Dataset:
    """Load the data set in a folder or a file. The format is recognised; the files are only read.

    `splits` is a `document,split` CSV that replaces the splits in folder and file names.
    `document_pattern` is a regular expression whose first group picks the document out of a
    page's name. With `cache=False`, nothing is read from or written to the workspace.

    Raises `InputError` if the data set, or a file that holds a whole split, cannot be read.
    """
    return plan(path, splits, document_pattern).load(cache)


@dataclass(frozen=True)
class Plan:
    """What would be loaded. Making one is quick, and tells whether it has been loaded before."""

    source: Source
    split_table: Path | None
    document_pattern: str | None

    @property
    def paths(self) -> list[Path]:
        """Every file that loading reads, page images aside."""
        files = [self.source.root / file for file in self.source.files]
        return [*files, self.split_table] if self.split_table else files

    @cached_property
    def fingerprint(self) -> str:
        return disk.key(VERSION, str(self.source.root), stamp(self.paths), self.document_pattern)

    def load(self, cache: bool = True, progress: Progress = silent) -> Dataset:
        if cache and (entry := disk.read("dataset", self.fingerprint)):
            return stored.from_entry(entry)
        dataset = _build(self, progress)
        # A guessed or measured page size depends on images, which the fingerprint does not cover.
        if cache and not dataset.findings.repaired_pages:
            disk.write("dataset", self.fingerprint, stored.to_entry(dataset))
        return dataset


def plan(
    path: str | os.PathLike[str],
    splits: str | os.PathLike[str] | None = None,
    document_pattern: str | None = None,
) -> Plan:
    source = find_source(path)
    table = existing_path(splits).resolve() if splits else None
    beside = source.root / "splits.csv"
    if table is None and beside.is_file() and not _names_give_splits(source.files):
        table = beside
    return Plan(source, table, document_pattern or None)


def _names_give_splits(files: Sequence[str]) -> bool:
    return any(map(split_of_folders, files)) or all(map(split_of_path, files))


def _build(plan: Plan, progress: Progress) -> Dataset:
    source, findings = plan.source, Findings()
    sheaves = _read(source, findings, progress)
    progress("Finding documents and splits", 0.0)
    names = pa.concat_arrays([sheaf.names for sheaf in sheaves])
    files = np.repeat(np.arange(len(sheaves)), [len(sheaf.names) for sheaf in sheaves])
    membership = assign_documents(sheaves, names, files, plan.document_pattern, findings)
    if plan.split_table:
        labels, rows = _table_splits(plan.split_table, membership, names, sheaves, files, findings)
    else:
        labels, rows = splits_from_names(sheaves, source.root, findings), files
    split_names, page_splits = number_splits(labels, rows)
    name_codes = names.dictionary_encode().indices.to_numpy().astype(np.int64)
    repeated = in_several(name_codes, page_splits)
    documents, page_documents = tabulate_documents(membership, page_splits, repeated)
    class_names, box_classes, numberings = merge_classes(sheaves, findings)
    sizes = np.concatenate([sheaf.sizes for sheaf in sheaves])
    pages = {
        "name": pd.Series(names, dtype="str"),
        "id": pd.Series(pa.concat_arrays([sheaf.ids for sheaf in sheaves]), dtype="str"),
        "width": sizes[:, 0],
        "height": sizes[:, 1],
        "document": page_documents,
        "file": files,
        "position": np.concatenate([sheaf.positions for sheaf in sheaves]),
    }
    dataset = Dataset(
        root=source.root,
        format=source.format.name,
        fingerprint=plan.fingerprint,
        files=tuple(sheaf.file for sheaf in sheaves),
        splits=split_names,
        classes=class_names,
        class_ids=ids_by_split(numberings, files, page_splits, split_names),
        page_table=pd.DataFrame(pages),
        document_table=documents,
        boxes=Boxes(
            offsets_of(np.concatenate([sheaf.box_counts for sheaf in sheaves])),
            np.concatenate([sheaf.xywh for sheaf in sheaves]),
            box_classes,
            np.concatenate([sheaf.crowd for sheaf in sheaves]),
            np.flatnonzero(np.concatenate([sheaf.clipped for sheaf in sheaves])),
            np.concatenate([sheaf.unclipped for sheaf in sheaves]),
        ),
        findings=findings,
    )
    findings.warnings += repeat_warnings(dataset, name_codes, repeated)
    findings.warnings = list(map(printable, findings.warnings))
    return dataset


def _read(source: Source, findings: Findings, progress: Progress) -> list[Sheaf]:
    step = f"Reading {counted(len(source.files), 'file')}"
    progress(step, 0.0)
    sheaves = []
    for reading in source.format.read(source.root, source.files, findings):
        sheaves.append(repair(reading, source.root, findings))
        progress(step, len(sheaves) / len(source.files))
    if not any(len(sheaf.names) for sheaf in sheaves):
        causes = " ".join(findings.warnings[:3]) or f"{source.files[0]} lists none."
        raise InputError(f"{source.root}: no page could be read. {causes}")
    return sheaves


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
