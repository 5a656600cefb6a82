"""A folder of PDFs: each file is a document, and each form field is a box.

`files.pdf_fields` does the reading. It is imported late, since it loads pdfium.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pyarrow as pa

from templateleak_core._runtime.cache import FileCache, key
from templateleak_core._runtime.files import stamp
from templateleak_core._runtime.messages import InputError, counted, listed, printable
from templateleak_core._runtime.pool.executor import executor
from templateleak_core._runtime.pool.work import Failure, FileWork
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import short_names
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import COMMONFORMS_CLASSES, Format, Reading

if TYPE_CHECKING:
    from templateleak_core.datasets.files.pdf_fields import Fields

_VERSION = 1
"""Raise it whenever `read_fields` would give something else for the same file."""


def read(
    root: Path, files: Sequence[str], findings: Findings, cache: FileCache | None = None
) -> Iterator[Reading]:
    from templateleak_core.datasets.files.pdf_fields import Fields, read_fields

    stamps = {file: stamp([root / file]) for file in files} if cache else {}
    known = {file: data for file in stamps if cache and (data := cache.get(file, stamps[file]))}
    decoder = msgspec.msgpack.Decoder(Fields)
    with ExitStack() as stack:
        if changed := [root / file for file in files if file not in known]:
            batch = min(max(len(changed) // 8, 1), 8)
            pool = stack.enter_context(executor(FileWork(read_fields, (root,), batch)))
            results = pool.map(changed)
        for file, name in zip(files, short_names(files), strict=True):
            if file in known:
                fields = decoder.decode(known.pop(file))
            else:
                found = next(results)
                fields = Fields(found.cause) if isinstance(found, Failure) else found
                findings.retry |= isinstance(found, Failure) or "cannot be" in (
                    fields.failure or ""
                )
                if cache and not fields.failure:
                    cache.put(file, stamps[file], msgspec.msgpack.encode(fields))
            if fields.failure:
                findings.reject(file, fields.failure)
                findings.warnings.append(f"{file}: skipped, because {fields.failure}.")
            else:
                yield _reading(file, name, fields)


def read_cached(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    with closing(FileCache("pdf", key(_VERSION, str(root)))) as cache:
        yield from read(root, files, findings, cache)


def _reading(file: str, name: str, fields: "Fields") -> Reading:
    count = len(fields.sizes)
    numbers = range(1, count + 1)
    return Reading(
        file=file,
        names=pa.array([f"{name}#{number}" for number in numbers], pa.string()),
        ids=pa.array([f"{printable(file)}#{number}" for number in numbers], pa.string()),
        sizes=np.array(fields.sizes, np.float64),
        documents=pa.nulls(count, pa.string()),
        box_pages=np.array(fields.pages, np.int32),
        xywh=np.array(fields.boxes, np.float64).reshape(-1, 4),
        box_classes=np.array(fields.classes, np.int32),
        class_ids=list(COMMONFORMS_CLASSES),
        class_names=COMMONFORMS_CLASSES,
        name_box=lambda row: f"annotation {fields.places[row] + 1}",
        digest=fields.digest,
        holds_pictures=True,
    )


def write(
    export: Export, rewrite_other: Callable[[str, list[int], Path], bool] | None = None
) -> None:
    """Move each PDF to its new split, without the pages that are left out.

    `rewrite_other` is given each other file of a PDF that loses pages, the positions of those
    pages, and a destination. It returns whether it wrote the file there.
    """
    shortened: list[str] = []

    def without_dropped_pages(file: str, pages: list[int], target: Path) -> bool:
        import pypdfium2 as pdfium

        from templateleak_core.datasets.files.pdf_fields import PDFIUM_LOCK

        dropped = [export.positions[page] for page in pages if not export.splits[page]]
        if not dropped:
            return False
        if file != export.files[pages[0]]:
            return bool(rewrite_other and rewrite_other(file, dropped, target))
        try:
            with PDFIUM_LOCK, pdfium.PdfDocument(export.dataset.root / file) as document:
                for position in sorted(dropped, reverse=True):
                    document.del_page(position)
                document.save(target)
        except pdfium.PdfiumError as error:
            raise InputError(f"{file}: its pages cannot be removed ({error}).") from error
        shortened.append(file)
        return True

    copy_files(export, by_folder=True, rewrite=without_dropped_pages)
    if shortened:
        export.warnings.append(
            f"{counted(len(shortened), 'PDF')} lost some pages, so later pages have new numbers: "
            f"{listed(shortened)}. Predict again on the export, or score your "
            "present predictions on the source, where the novel slice is these pages."
        )


FORMAT = Format("pdf", "PDFs", None, read, write, read_cached=read_cached)
