"""Put labels on whole PDFs and pictures, for the formats that describe a document at a time."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from templateleak_core._runtime.messages import InputError, counted, listed, printable
from templateleak_core.datasets.exporting.export import name_key
from templateleak_core.datasets.files.folders import suffix, with_suffix
from templateleak_core.datasets.files.images import MAX_FRAMES, is_tiff
from templateleak_core.datasets.findings import UNLISTED, Findings
from templateleak_core.datasets.formats import pdf
from templateleak_core.datasets.formats.base import Format, Reader, Reading, Sizing
from templateleak_core.datasets.formats.builder import Box, Builder

MAX_PAGES = 10_000
"""The most pages that labels may give a document whose PDF is not there to count them."""


class Label(NamedTuple):
    page: float
    """From 0. It is NaN if it cannot be read."""
    name: object
    xywh: Box
    """In fractions of the page."""
    text: object


@dataclass(frozen=True)
class Document:
    source: str
    """The file that describes it."""
    path: str
    """Where its PDF or picture should be."""
    labels: Sequence[Label] | None
    """None if they are withheld."""
    splits: Sequence[str] = ()
    fields: Mapping[str, object] = field(default_factory=dict)
    sizes: Sequence[tuple[object, object]] = ()
    """Each page's width and height, for when the PDF is missing."""
    words: Mapping[int, pa.Array] = field(default_factory=dict)
    has_own_source: bool = False
    """Whether `source` describes only this document, and so goes wherever it goes."""


Describe = Callable[[Path, Sequence[str], Findings], Iterable[Document]]


def documents_format(name: str, title: str, select: Any, describe: Describe, **more: Any) -> Format:
    """Make a format whose `select` includes the PDFs, and whose files `describe` reads."""
    read, read_cached = (partial(_read, describe, reader) for reader in (pdf.read, pdf.read_cached))
    return Format(
        name, title, select, read, read_cached=read_cached, keeps_documents_whole=True, **more
    )


def _read(
    describe: Describe, read_pdfs: Reader, root: Path, files: Sequence[str], findings: Findings
) -> Iterator[Reading]:
    paths = with_suffix(files, ".pdf")
    pdfs = {reading.file: reading for reading in read_pdfs(root, paths, findings)}
    by_key, used, missing = {name_key(path): path for path in paths}, set(), []
    by_source: dict[str, _Pictures] = {}
    for document in describe(root, files, findings):
        if suffix(document.path) != ".pdf":
            place = (
                posixpath.dirname(document.source) if document.has_own_source else document.source
            )
            if place not in by_source:
                by_source[place] = _Pictures(place or ".")
            by_source[place].add(document)
            continue
        used.add(path := by_key.get(name_key(document.path), document.path))
        if path in findings.unread:
            findings.unread[path] = document.splits[0] if len(document.splits) == 1 else None
            if document.has_own_source:
                findings.left_out[document.source] = "its PDF could not be read"
            continue
        missing += [path] * (path not in pdfs)
        for split in document.splits or [""]:
            yield _pdf_reading(replace(document, path=path), pdfs.get(path), split)
    yield from (pictures.reading() for pictures in by_source.values())
    for path in pdfs.keys() - used:
        findings.left_out.setdefault(path, UNLISTED)
    if missing:
        findings.warnings.append(
            f"{counted(len(missing), 'PDF')} missing, so only labels are read: {listed(missing)}."
        )


def _pdf_reading(document: Document, pages: Reading | None, split: str) -> Reading:
    builder = Builder(document.path, Sizing.FRACTIONS, unit="label")
    if pages:
        names, sizes = pages.names.to_pylist(), list(map(tuple, pages.sizes.tolist()))
    else:
        sizes = list(document.sizes) or [(None, None)] * _page_count(document, MAX_PAGES)
        if len(sizes) > MAX_PAGES:
            raise InputError(f"{document.source}: gives a document over {MAX_PAGES:,} pages.")
        names = [f"{posixpath.basename(document.path)}#{k + 1}" for k in range(len(sizes))]
    for number, (name, size) in enumerate(zip(names, sizes, strict=True), 1):
        page_id = f"{printable(document.path)}#{number}"
        builder.page(name, size, page_id=page_id, split=split, fields=document.fields)
    _add_labels(builder, document, range(len(names)))
    return replace(
        builder.reading(),
        digest=pages.digest if pages else f"missing {printable(document.path)}",
        holds_pictures=pages is not None,
        labelled=document.labels is not None,
        page_words={page: words for page, words in document.words.items() if page < len(names)},
        side_files={document.source: 0} if document.has_own_source else {},
    )


class _Pictures:
    """Collects the documents that are pictures, of one folder or one list."""

    def __init__(self, place: str) -> None:
        self._builder = Builder(place, Sizing.FRACTIONS, unit="label")
        self._frames: list[int] = []
        self._side_files: dict[str, int] = {}

    def add(self, document: Document) -> None:
        count = _page_count(document, MAX_FRAMES) if is_tiff(document.path) else 1
        name = posixpath.basename(document.path)
        for split in document.splits or [""]:
            pages = [
                self._builder.page(name, split=split, image=document.path, fields=document.fields)
                for _ in range(count)
            ]
            self._frames += range(count)
            _add_labels(self._builder, document, pages)
        if document.has_own_source:
            self._side_files[document.source] = pages[0]

    def reading(self) -> Reading:
        frames = np.array(self._frames, np.int64)
        return replace(self._builder.reading(), frames=frames, side_files=self._side_files)


def _page_count(document: Document, most: int) -> int:
    """Count the pages up to the last that has a label."""
    pages = (label.page for label in document.labels or () if 0 <= label.page < most)
    return int(max(pages, default=0)) + 1


def _add_labels(builder: Builder, document: Document, pages: Sequence[int]) -> None:
    for number, label in enumerate(document.labels or (), 1):
        page = pages[int(label.page)] if 0 <= label.page < len(pages) else -1
        builder.box(page, number, label.name, label.xywh, label.text)
