"""Load a data set: recognise it, read it, repair it, and find its documents and splits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.arrays import in_mixed_group, offsets_of, parallel_concatenate
from templateleak_core._runtime.files import existing_path, stamp, walk
from templateleak_core._runtime.messages import InputError, Progress, joined, printable, silent
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core._runtime.pool.work import file_seconds
from templateleak_core.datasets.dataset import Boxes, Dataset, Origin, Part
from templateleak_core.datasets.exporting.export import EXPORT_MARK
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import noting_encodings
from templateleak_core.datasets.formats.registry import FORMATS
from templateleak_core.datasets.loading import cache_entry
from templateleak_core.datasets.loading.account import complete_account
from templateleak_core.datasets.loading.classes import ids_by_split, merge_classes
from templateleak_core.datasets.loading.discovery import DatasetSource, find_source
from templateleak_core.datasets.loading.documents import assign_documents, tabulate_documents
from templateleak_core.datasets.loading.duplicates import copied_images, duplicate_warnings
from templateleak_core.datasets.loading.image_index import ImageIndex
from templateleak_core.datasets.loading.page_splits import assign_splits
from templateleak_core.datasets.loading.parts import PartReader
from templateleak_core.datasets.loading.repair import Pages, RepairedFile
from templateleak_core.datasets.split_names import split_of_folders, split_of_path
from templateleak_core.datasets.words.reading import words_on_page

VERSION = 8
"""Part of every cache key. Raise it whenever the same files would load differently."""
_STAMP_VERSION = 7
"""Part of `Dataset.files_stamp`, which jobs store: never change it."""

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
    """Load a data set, recognising its formats. Its files are only ever read.

    It reads PDFs, pictures and OCR files; COCO, YOLO, Pascal VOC, Label Studio, CVAT, LabelMe,
    PaddleOCR and Azure labels; FUNSD, XFUND, SROIE, CORD, DocILE, VRDU, FinTOC and RVL-CDIP;
    Hugging Face data sets; and tables of boxes. Splits come from names such as ``train/``.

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
        Read every picture. By default, audits skip those that need hours of OCR or a download.
    cache : bool, default True
        Whether to read and write the workspace's cache.
    scheduler : str, optional
        The address of a Dask cluster to read PDFs on.

    Returns
    -------
    Dataset
        The pages and their boxes. Its `warnings` say what was repaired, and `left_out()` lists
        the files that were not read.

    Raises
    ------
    InputError
        If no data set is found, or a file that holds a whole split cannot be read.

    Examples
    --------
    >>> from templateleak_core import load
    >>> dataset = load("invoices")  # Your own folder.
    >>> dataset.format, dataset.splits, len(dataset)
    ('coco', ('train', 'test'), 16)
    """
    with scheduled_on(scheduler):
        planned = plan(path, splits, document_pattern, split_names, images, read_all=read_all)
        return planned.load(cache)


@dataclass(frozen=True)
class Plan:
    """The files and options that a load would use, known before any file is read through."""

    source: DatasetSource
    image_root: Path
    images: tuple[str, ...]
    origin: Origin

    @property
    def paths(self) -> list[Path]:
        """The user's files that loading reads, other than page images."""
        source, table = self.source, self.origin.splits
        files = source.archives or [source.root / f for f in source.files if not is_image(f)]
        return [*files, Path(table)] if table else list(files)

    @cached_property
    def files_stamp(self) -> str:
        """Changes whenever an option does, or a file that may be read."""
        source, origin = self.source, self.origin
        images = stamp(os.path.join(self.image_root, image) for image in self.images)
        options = origin.document_pattern, origin.split_names, file_seconds()
        files, read_all = stamp(self.paths), ["read all"] if origin.read_all else []
        return disk.key(_STAMP_VERSION, str(source.root), files, images, options, *read_all)

    @cached_property
    def fingerprint(self) -> str:
        """The cache key of the load, whose account names even the files that are not read."""
        return disk.key(VERSION, self.files_stamp, self.source.listing, self.source.beside_archives)

    def load(self, cache: bool = True, progress: Progress = silent) -> Dataset:
        if cache and (entry := disk.read("dataset", self.fingerprint)):
            dataset = cache_entry.from_entry(entry)
        else:
            dataset = _build(self, cache, progress)
            if cache and not dataset.findings.retry:
                disk.write("dataset", self.fingerprint, cache_entry.to_entry(dataset))
        formats = [FORMATS[part.format] for part in dataset.parts]
        first, find_titles = formats[0], formats[0].title_files
        return replace(
            dataset,
            origin=self.origin,
            cached=cache,
            format_title=joined([format.title for format in formats]),
            paper_signal=first.paper_signal,
            is_for_extraction=first.is_for_extraction,
            title_files=find_titles(dataset.parts[0].sources) if find_titles else None,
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
    """Find a data set's files and check the options, which are those of `load`."""
    names = {str(name).strip(): str(split).strip() for name, split in (split_names or {}).items()}
    if not all((*names, *names.values())):
        raise InputError("Each split name needs a name and a split, as in holdout=test.")
    source = find_source(path, progress)
    table = existing_path(splits).resolve() if splits else None
    default_table = source.root / "splits.csv"
    exported = (source.root / EXPORT_MARK).exists()
    if exported and (source.root / "fold-1" / EXPORT_MARK).exists():
        raise InputError(f"{path}: holds several folds of one data set. Open one, such as fold-1.")
    if not (table or exported) and default_table.is_file() and not _names_give_splits(source):
        table = default_table
    image_root, image_files = source.root, source.images
    if images:
        if not (image_root := existing_path(images).resolve()).is_dir():
            raise InputError(f"{images}: the image folder must be a folder.")
        if not (image_files := tuple(sorted(filter(is_image, walk(image_root))))):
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
    return Plan(source, image_root, image_files, origin)


def _names_give_splits(source: DatasetSource) -> bool:
    files = source.annotations[0].files if source.annotations else source.pdfs + source.images
    return any(map(split_of_folders, files)) or all(map(split_of_path, files or source.files))


def _build(plan: Plan, cache: bool, progress: Progress) -> Dataset:
    source, origin = plan.source, plan.origin
    reader = PartReader(source, ImageIndex(plan.image_root, plan.images), cache, progress)
    with noting_encodings(reader.findings.encodings):
        reader.read_all(has_splits_file=origin.splits is not None)
        if not reader.parts:
            causes = " ".join(reader.findings.warnings[:3]) or f"{source.listing[0]} lists none."
            raise InputError(printable(f"{source.root}: no page could be read. {causes}"))
        dataset = _assemble(plan, reader, progress)
    used = [image for image in np.unique(dataset.page_table["image"]).tolist() if image >= 0]
    inside = plan.image_root == source.root
    reader.headers.check(used, dataset.findings, in_data_set=inside)
    read = {file for part in dataset.parts for file in part.sources if not is_image(file)}
    read |= {*dataset.side_files, *(plan.images[image] for image in used if inside)}
    if origin.splits and Path(origin.splits).is_relative_to(source.root):
        read.add(Path(origin.splits).relative_to(source.root).as_posix())
    complete_account(dataset, source, read)
    dataset.findings.warnings = list(map(printable, dataset.findings.warnings))
    return dataset


def _assemble(plan: Plan, reader: PartReader, progress: Progress) -> Dataset:
    """Join all the files' pages, and find their documents, splits and classes."""
    source, files, findings = plan.source, reader.files, reader.findings
    progress("Finding documents and splits", 0.0)
    ends = list(accumulate(len(part.files) for part in reader.parts))
    pages, by_format = Pages(files), list(map(slice, [0, *ends], ends))
    documents = assign_documents(pages, plan.images, plan.origin.document_pattern, findings)
    splits, page_splits = assign_splits(
        pages, by_format, documents, plan.origin, source.root, plan.images, findings
    )
    copies = copied_images(plan.image_root, plan.images, pages.images, page_splits, progress)
    if documents.digests is not None:
        pdfs = documents.digests.dictionary_encode().indices.fill_null(-1).to_numpy().astype(int)
        copied = (pdfs >= 0) & in_mixed_group(pdfs + 1, page_splits)
        copies[copied] = copies.max() + 1 + pdfs[copied]
    name_codes = pages.names.dictionary_encode().indices.to_numpy().astype(np.int64)
    repeated = in_mixed_group(name_codes, page_splits)
    document_table, page_documents = tabulate_documents(documents, page_splits, repeated)
    class_names, box_classes, id_maps = merge_classes(files, findings)
    parts = []
    for part, span in zip(reader.parts, by_format, strict=True):
        own = (pages.file_indices >= span.start) & (pages.file_indices < span.stop)
        ids = ids_by_split(id_maps, pages.file_indices[own], page_splits[own], splits)
        unlabelled = reader.parts[0].format.annotated and not part.format.annotated
        parts.append(Part(part.format.name, part.sources, span.start, span.stop, ids, unlabelled))

    sizes = np.concatenate([file.sizes for file in files])
    paths, box_counts = [file.path for file in files], [len(file.xywh) for file in files]
    starts = offsets_of(np.array([len(file.names) for file in files])).tolist()
    page_columns = {
        "name": pd.Series(pages.names, dtype="str"),
        "id": pd.Series(pa.concat_arrays([file.ids for file in files]), dtype="str"),
        "width": sizes[:, 0],
        "height": sizes[:, 1],
        "document": page_documents,
        "file": pages.file_indices,
        "position": np.concatenate([file.positions for file in files]),
        "image": pages.images,
        "frame": pages.frames,
        "pictured": (pages.images >= 0) | pages.each("holds_pictures"),
        "labelled": np.concatenate([file.labelled for file in files]),
        "copy": copies,
    }
    # Other files may be rejected next time, and results cached for these would then not fit.
    files_stamp = disk.key(plan.files_stamp, paths) if findings.unread else plan.files_stamp
    dataset = Dataset(
        root=source.root,
        format=parts[0].format,
        fingerprint=disk.key(VERSION, files_stamp, len(pages.names), list(findings.left_out)),
        files=tuple(paths),
        splits=splits,
        classes=class_names,
        class_ids=ids_by_split(id_maps, pages.file_indices, page_splits, splits),
        page_table=pd.DataFrame(page_columns),
        document_table=document_table,
        boxes=Boxes(
            offsets_of(np.concatenate([file.box_counts for file in files])),
            parallel_concatenate([file.xywh for file in files]),
            box_classes,
            np.concatenate([file.iscrowd for file in files]),
            np.flatnonzero(np.concatenate([file.clipped for file in files])),
            np.concatenate([file.unclipped for file in files]),
            _concatenate([file.texts for file in files], box_counts),
            _concatenate([file.words for file in files], box_counts),
        ),
        findings=findings,
        image_root=plan.image_root,
        images=plan.images,
        fields=_field_table(files),
        parts=tuple(parts),
        page_words=_page_words(files),
        side_files={
            name: start + row
            for file, start in zip(files, starts, strict=False)
            for name, row in file.side_files.items()
        },
        files_stamp=files_stamp,
        origin=plan.origin,
    )
    findings.warnings += duplicate_warnings(dataset, name_codes, repeated)
    return dataset


def _page_words(files: Sequence[RepairedFile]) -> pa.Array | None:
    if not any(file.page_words for file in files):
        return None
    lists = [file.page_words.get(row) for file in files for row in range(len(file.names))]
    offsets = offsets_of(np.array([0 if words is None else len(words) for words in lists]))
    words = pa.concat_arrays([words for words in lists if words is not None])
    return pa.ListArray.from_arrays(offsets.astype(np.int32), words)


def _concatenate(columns: Sequence[pa.Array | None], lengths: Sequence[int]) -> pa.Array | None:
    """Join the files' columns, with nulls for a file that has none. None if all would be null."""
    if all(column is None or column.null_count == len(column) for column in columns):
        return None
    kind = next(column.type for column in columns if column is not None)
    pairs = zip(columns, lengths, strict=True)
    return pa.concat_arrays([pa.nulls(n, kind) if c is None else c for c, n in pairs])


def _field_table(files: Sequence[RepairedFile]) -> pd.DataFrame:
    lengths = [len(file.names) for file in files]
    keys = dict.fromkeys(key for file in files for key in file.fields)
    columns = {key: _concatenate([file.fields.get(key) for file in files], lengths) for key in keys}
    return pd.DataFrame({k: pd.Series(c, dtype="str") for k, c in columns.items() if c is not None})
