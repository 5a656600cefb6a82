"""Load a data set: recognise it, read it, repair it, and find its documents and splits."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.files import existing_path, stamp, walk
from templateleak_core._runtime.messages import InputError, Progress, joined, printable, silent
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core._runtime.pool.work import file_seconds
from templateleak_core.datasets.dataset import Dataset, Origin
from templateleak_core.datasets.exporting.export import EXPORT_MARK
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import noting_encodings
from templateleak_core.datasets.formats.registry import FORMATS
from templateleak_core.datasets.loading import cache_entry
from templateleak_core.datasets.loading.account import complete_account
from templateleak_core.datasets.loading.assembling import assemble
from templateleak_core.datasets.loading.discovery import DatasetSource, find_source
from templateleak_core.datasets.loading.image_index import ImageIndex
from templateleak_core.datasets.loading.in_memory import Tables, write_tables
from templateleak_core.datasets.loading.parts import PartReader
from templateleak_core.datasets.split_names import split_of_folders, split_of_path
from templateleak_core.datasets.words.reading import words_on_page

VERSION = 9
"""Part of every cache key. Raise it whenever the same files would load differently."""
_STAMP_VERSION = 7
"""Part of `Dataset.files_stamp`, which jobs store: never change it."""

Location = str | os.PathLike[str]


def load(
    path: Location | Tables,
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
    Hugging Face data sets; and tables of boxes or of text. Splits come from names such as
    ``train/``.

    Parameters
    ----------
    path : path, str, table or dict
        A folder, an annotation file, a zip or tar archive, or a Hugging Face data set's id.
        Or a table in memory: a DataFrame, an Arrow table, a Hugging Face `Dataset` or
        `DatasetDict`, or a dict from splits to those. It needs a row for each page, with `page`,
        `split`, and `text` or a picture; or a row for each box. Pages keep the rows' order.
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
        Whether to read and write the workspace's cache, and keep a table's copy in the workspace.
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

    >>> import pandas as pd
    >>> texts = {"page": ["a", "b"], "split": ["train", "test"], "text": ["Acme Ltd", "Globex"]}
    >>> load(pd.DataFrame(texts)).words("a")["text"].tolist()
    ['Acme', 'Ltd']
    """
    rows = None
    if not isinstance(path, str | os.PathLike):
        path, rows = write_tables(path, cache)
    with scheduled_on(scheduler):
        planned = plan(path, splits, document_pattern, split_names, images, read_all=read_all)
        dataset = planned.load(cache)
    if rows and len(dataset) != rows.pages.max() + 1:
        raise InputError(" ".join(["Some rows are not pages.", *dataset.warnings[:3]]))
    return replace(dataset, given_rows=rows)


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
        source = self.source
        listed = source.listing, source.beside_archives
        return disk.key(VERSION, self.files_stamp, *listed, *source.warnings)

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
        dataset = assemble(reader, origin, plan.files_stamp, progress)
    dataset = replace(dataset, fingerprint=_fingerprint(dataset))
    used = [image for image in np.unique(dataset.page_table["image"]).tolist() if image >= 0]
    inside = plan.image_root == source.root
    reader.headers.check(used, dataset.findings, in_data_set=inside)
    read = {file for part in dataset.parts for file in part.sources if not is_image(file)}
    read |= {*dataset.side_files, *(plan.images[image] for image in used if inside)}
    if origin.splits and Path(origin.splits).is_relative_to(source.root):
        read.add(table := Path(origin.splits).relative_to(source.root).as_posix())
        dataset.findings.left_out.pop(table, None)
    complete_account(dataset, source, read)
    dataset.findings.warnings = list(map(printable, [*source.warnings, *dataset.findings.warnings]))
    return dataset


def _fingerprint(dataset: Dataset) -> str:
    """Return the key for what is cached about the pages. Notes and the like do not alter it."""
    return disk.key(VERSION, dataset.files_stamp, len(dataset), list(dataset.findings.left_out))
