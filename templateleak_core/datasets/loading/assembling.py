"""Join the files that were read into one `Dataset`."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.arrays import (
    Floats,
    in_mixed_group,
    offsets_of,
    parallel_concatenate,
    release_memory,
)
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Boxes, Dataset, Origin, Part
from templateleak_core.datasets.loading.classes import ids_by_split, merge_classes
from templateleak_core.datasets.loading.documents import assign_documents, tabulate_documents
from templateleak_core.datasets.loading.duplicates import copied_images, duplicate_warnings
from templateleak_core.datasets.loading.page_splits import assign_splits
from templateleak_core.datasets.loading.parts import PartReader
from templateleak_core.datasets.loading.repair import Pages, RepairedFile


def assemble(reader: PartReader, origin: Origin, stamp: str, progress: Progress) -> Dataset:
    """Join all the files' pages, and find their documents, splits and classes.

    `stamp` is that of the files. The caller fills in the `fingerprint`.
    """
    source, index, files, findings = reader.source, reader.index, reader.files, reader.findings
    progress("Finding documents and splits", 0.0)
    ends = list(accumulate(len(part.files) for part in reader.parts))
    pages, by_format = Pages(files), list(map(slice, [0, *ends], ends))
    box_counts, xywh = [len(file.xywh) for file in files], _move_boxes(files)
    documents = assign_documents(pages, index.files, origin.document_pattern, findings)
    splits, page_splits = assign_splits(
        pages, by_format, documents, origin, source.root, index.files, findings
    )
    copies = copied_images(index.root, index.files, pages.images, page_splits, progress)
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
    paths = [file.path for file in files]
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
    files_stamp = disk.key(stamp, paths) if findings.unread else stamp
    dataset = Dataset(
        root=source.root,
        format=parts[0].format,
        fingerprint="",
        files=tuple(paths),
        splits=splits,
        classes=class_names,
        class_ids=ids_by_split(id_maps, pages.file_indices, page_splits, splits),
        page_table=pd.DataFrame(page_columns),
        document_table=document_table,
        boxes=Boxes(
            offsets_of(np.concatenate([file.box_counts for file in files])),
            xywh,
            box_classes,
            np.concatenate([file.iscrowd for file in files]),
            np.flatnonzero(np.concatenate([file.clipped for file in files])),
            np.concatenate([file.unclipped for file in files]),
            _concatenate([file.texts for file in files], box_counts),
            _concatenate([file.words for file in files], box_counts),
        ),
        findings=findings,
        image_root=index.root,
        images=tuple(index.files),
        fields=_field_table(files),
        parts=tuple(parts),
        page_words=_page_words(files),
        page_texts=_concatenate([file.page_texts for file in files], np.diff(starts).tolist()),
        side_files={
            name: start + row
            for file, start in zip(files, starts, strict=False)
            for name, row in file.side_files.items()
        },
        files_stamp=files_stamp,
        origin=origin,
    )
    findings.warnings += duplicate_warnings(dataset, name_codes, repeated)
    return dataset


def _move_boxes(files: Sequence[RepairedFile]) -> Floats:
    """Join the files' boxes and take them from the files, since they are most of the memory."""
    xywh = parallel_concatenate([file.xywh for file in files])
    for file in files:
        file.xywh = xywh[:0]
    release_memory()
    return xywh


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
