"""Load a data set: recognise it, read it, repair it, and find its documents and splits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.arrays import in_several, offsets_of, stacked
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.files import existing_path, stamp, walk
from templateleak_core._runtime.phrases import counted, printable
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core._runtime.pool.work import file_seconds
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.datasets.dataset import Boxes, Dataset, Origin
from templateleak_core.datasets.exporting.export import EXPORT_MARK
from templateleak_core.datasets.files.images import is_image, is_tiff
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.loading import stored
from templateleak_core.datasets.loading.classes import ids_by_split, merge_classes
from templateleak_core.datasets.loading.documents import assign_documents, tabulate_documents
from templateleak_core.datasets.loading.pictures import Pictures, copied_images
from templateleak_core.datasets.loading.repair import Sheaf, repair
from templateleak_core.datasets.loading.repeats import repeat_warnings
from templateleak_core.datasets.loading.sizes import settle_sizes
from templateleak_core.datasets.loading.source import Source, count_passed_over, find_source
from templateleak_core.datasets.loading.splits import assign_splits
from templateleak_core.datasets.split_names import split_of_folders, split_of_path
from templateleak_core.datasets.words.reading import words_on_page

VERSION = 7
"""Part of every cache key. Raise it whenever the same files would load differently."""


Location = str | os.PathLike[str]


def load(
    path: Location,
    *,
    splits: Location | None = None,
    split_names: Mapping[str, str] | None = None,
    document_pattern: str | None = None,
    images: Location | None = None,
    read_all: bool = False,
    cache: bool = True,
    scheduler: str | None = None,
) -> Dataset:
    """Load a data set, recognising its format. Its files are only ever read.

    Parameters
    ----------
    path : path or str
        A folder, an annotation file, a zip or tar archive, or a Hugging Face data set's id.
    splits : path, optional
        A ``document,split`` table that replaces the data set's own splits.
    split_names : dict, optional
        Other names for the splits, as ``{"holdout": "test"}``.
    document_pattern : str, optional
        A regular expression whose first group picks the document out of a page's name.
    images : path, optional
        The folder of page images, if that lies outside the data set.
    read_all : bool, default False
        Have audits read every picture, even where that takes hours of OCR or a download.
    cache : bool, default True
        Whether to read and write the workspace's cache.
    scheduler : str, optional
        The address of a Dask cluster to read PDFs on.

    Returns
    -------
    Dataset
        The pages and their boxes. Its `warnings` say what was repaired or left out.

    Raises
    ------
    InputError
        If no data set is found, or a file that holds a whole split cannot be read.

    Examples
    --------
    >>> from templateleak_core import load
    >>> dataset = load("invoices")
    >>> dataset.format, dataset.splits, len(dataset)
    ('coco', ('train', 'test'), 16)
    """
    with scheduled_on(scheduler):
        return plan(path, splits, document_pattern, split_names, images, read_all=read_all).load(
            cache
        )


@dataclass(frozen=True)
class Plan:
    """What would be loaded. It tells whether that has been loaded before."""

    source: Source
    split_table: Path | None
    document_pattern: str | None
    split_names: dict[str, str]
    image_root: Path
    images: tuple[str, ...]
    origin: Origin

    @property
    def paths(self) -> list[Path]:
        """Every file of the user's that loading reads, page images aside."""
        source = self.source
        files = source.archives or (
            source.root / file for file in source.files if not is_image(file)
        )
        return [*files, *filter(None, [self.split_table])]

    @cached_property
    def fingerprint(self) -> str:
        images = stamp(os.path.join(self.image_root, image) for image in self.images)
        options = self.document_pattern, self.split_names, file_seconds()
        files, asked = stamp(self.paths), ["read all"] * self.origin.read_all
        unread = *self.source.passed_over, *filter(is_tiff, self.source.files)
        return disk.key(VERSION, str(self.source.root), files, images, options, *asked, *unread)

    def load(self, cache: bool = True, progress: Progress = silent) -> Dataset:
        if cache and (entry := disk.read("dataset", self.fingerprint)):
            dataset = stored.from_entry(entry)
        else:
            dataset = _build(self, cache, progress)
            if cache and not dataset.findings.crashed:
                disk.write("dataset", self.fingerprint, stored.to_entry(dataset))
        format = self.source.format
        return replace(
            dataset,
            origin=self.origin,
            cached=cache,
            format_title=format.title,
            paper_signal=format.paper_signal,
            page_reader=format.page_reader,
            read_words=words_on_page,
        )


def plan(
    path: Location,
    splits: Location | None = None,
    document_pattern: str | None = None,
    split_names: Mapping[str, str] | None = None,
    images: Location | None = None,
    progress: Progress = silent,
    *,
    read_all: bool = False,
) -> Plan:
    names = {str(name).strip(): str(split).strip() for name, split in (split_names or {}).items()}
    if not all((*names, *names.values())):
        raise InputError("Each split name needs a name and a split, as in holdout=test.")
    source = find_source(path, progress)
    table = existing_path(splits).resolve() if splits else None
    beside = source.root / "splits.csv"
    exported = (source.root / EXPORT_MARK).exists()
    if exported and (source.root / "fold-1" / EXPORT_MARK).exists():
        raise InputError(f"{path}: holds several folds of one data set. Open one, such as fold-1.")
    if table is None and beside.is_file() and not (exported or _names_give_splits(source.files)):
        table = beside
    image_root, files = source.root, source.images
    if images:
        if not (image_root := existing_path(images).resolve()).is_dir():
            raise InputError(f"{images}: the image folder must be a folder.")
        if not (files := tuple(sorted(filter(is_image, walk(image_root))))):
            raise InputError(f"{images}: holds no image.")
    local = os.path.exists(os.path.expanduser(path))
    origin = Origin(
        str(existing_path(path).resolve()) if local else os.fspath(path),
        source.whole,
        source.files,
        str(table) if table else None,
        names,
        document_pattern or None,
        str(image_root) if images else None,
        bool(read_all),
    )
    return Plan(source, table, document_pattern or None, names, image_root, files, origin)


def _names_give_splits(files: Sequence[str]) -> bool:
    return any(map(split_of_folders, files)) or all(map(split_of_path, files))


def _build(plan: Plan, cache: bool, progress: Progress) -> Dataset:
    source, findings = plan.source, Findings(warnings=list(plan.source.warnings))
    pictures = Pictures(plan.image_root, plan.images)
    sheaves = _read(source, pictures, findings, cache, progress)
    count_passed_over(source.root, source.files, source.passed_over, findings)
    progress("Finding documents and splits", 0.0)
    names = pa.concat_arrays([sheaf.names for sheaf in sheaves])
    files = np.repeat(np.arange(len(sheaves)), [len(sheaf.names) for sheaf in sheaves])
    membership = assign_documents(sheaves, names, files, plan.document_pattern, findings)
    split_names, page_splits = assign_splits(
        plan.split_table,
        plan.split_names,
        source.root,
        plan.images,
        membership,
        names,
        sheaves,
        files,
        findings,
    )
    images = np.concatenate([sheaf.images for sheaf in sheaves])
    if membership.digests is None:
        copies = copied_images(pictures, images, page_splits, progress)
    else:
        copies = membership.digests.dictionary_encode().indices.to_numpy().astype(np.int64)
        copies[~in_several(copies, page_splits)] = -1
    name_codes = names.dictionary_encode().indices.to_numpy().astype(np.int64)
    repeated = in_several(name_codes, page_splits)
    documents, page_documents = tabulate_documents(membership, page_splits, repeated)
    class_names, box_classes, numberings = merge_classes(sheaves, findings)
    sizes = np.concatenate([sheaf.sizes for sheaf in sheaves])
    box_counts = [len(sheaf.xywh) for sheaf in sheaves]
    pages = {
        "name": pd.Series(names, dtype="str"),
        "id": pd.Series(pa.concat_arrays([sheaf.ids for sheaf in sheaves]), dtype="str"),
        "width": sizes[:, 0],
        "height": sizes[:, 1],
        "document": page_documents,
        "file": files,
        "position": np.concatenate([sheaf.positions for sheaf in sheaves]),
        "image": images,
        "copy": copies,
    }
    dataset = Dataset(
        root=source.root,
        format=source.format.name,
        # Other files may be skipped next time, and nothing that was worked out would then fit.
        fingerprint=disk.key(plan.fingerprint, [s.file for s in sheaves])
        if findings.rejected_files
        else plan.fingerprint,
        files=tuple(sheaf.file for sheaf in sheaves),
        splits=split_names,
        classes=class_names,
        class_ids=ids_by_split(numberings, files, page_splits, split_names),
        page_table=pd.DataFrame(pages),
        document_table=documents,
        boxes=Boxes(
            offsets_of(np.concatenate([sheaf.box_counts for sheaf in sheaves])),
            stacked([sheaf.xywh for sheaf in sheaves]),
            box_classes,
            np.concatenate([sheaf.crowd for sheaf in sheaves]),
            np.flatnonzero(np.concatenate([sheaf.clipped for sheaf in sheaves])),
            np.concatenate([sheaf.unclipped for sheaf in sheaves]),
            _joined([sheaf.texts for sheaf in sheaves], box_counts),
            _joined([sheaf.words for sheaf in sheaves], box_counts),
        ),
        findings=findings,
        image_root=plan.image_root,
        images=plan.images,
        fields=_fields(sheaves),
        origin=plan.origin,
    )
    findings.warnings += repeat_warnings(dataset, name_codes, repeated)
    findings.warnings = list(map(printable, findings.warnings))
    return dataset


def _read(
    source: Source, pictures: Pictures, findings: Findings, cache: bool, progress: Progress
) -> list[Sheaf]:
    step, readings = f"Reading {counted(len(source.files), 'file')}", []
    progress(step, 0.0)
    read = (source.format.read_changed if cache else None) or source.format.read
    for reading in read(source.root, source.files, findings):
        readings.append(reading)
        progress(step, min(len(readings) / len(source.files), 1))
    images = [pictures.attach(reading, findings) for reading in readings]
    settle_sizes(readings, images, pictures, findings, progress)
    sheaves = [repair(readings.pop(0), own, findings) for own in images]
    if not any(len(sheaf.names) for sheaf in sheaves):
        causes = " ".join(findings.warnings[:3]) or f"{source.files[0]} lists none."
        raise InputError(printable(f"{source.root}: no page could be read. {causes}"))
    return sheaves


def _joined(columns: Sequence[pa.Array | None], lengths: Sequence[int]) -> pa.Array | None:
    """One column from each file's, with nulls for those that have none."""
    if all(column is None or column.null_count == len(column) for column in columns):
        return None
    kind = next(column.type for column in columns if column is not None)
    pairs = zip(columns, lengths, strict=True)
    return pa.concat_arrays([pa.nulls(n, kind) if c is None else c for c, n in pairs])


def _fields(sheaves: Sequence[Sheaf]) -> pd.DataFrame:
    lengths = [len(sheaf.names) for sheaf in sheaves]
    keys = dict.fromkeys(key for sheaf in sheaves for key in sheaf.fields)
    columns = {key: _joined([sheaf.fields.get(key) for sheaf in sheaves], lengths) for key in keys}
    return pd.DataFrame({k: pd.Series(c, dtype="str") for k, c in columns.items() if c is not None})
