"""Turn a data set's pages into records, and records into a data set that any signal can audit."""

import uuid
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core._runtime.arrays import Ints, offsets_of
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Boxes, Dataset
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.plain_text import plain_text_table
from templateleak_core.datasets.words.reading import (
    pictures_left_out,
    word_table,
    words_without_ocr,
)
from templateleak_core.datasets.words.stored import StoredPages
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.indexing.records import PageRecord
from templateleak_core.similarity.settings import DEFAULT_SIGNAL, Grouping
from templateleak_core.similarity.signals import business, image
from templateleak_core.similarity.signals.image import Thumbnails
from templateleak_core.similarity.signals.registry import signal_named

KNOWN, BATCH = "train", "test"
"""The splits that an index's pages and a batch's have when they are audited together."""
_STEPS = 65_535


class EvidenceReader:
    """Reads what a grouping compares. Pictures are opened only for a signal that needs them."""

    def __init__(
        self, dataset: Dataset, grouping: Grouping, cache: bool, progress: Progress
    ) -> None:
        self._dataset = dataset
        read = word_table if signal_named(grouping.signal).reads_words else words_without_ocr
        self.words = read(dataset, cache, progress)
        self._pictures = None
        if grouping.signal == image.SIGNAL.name or (
            grouping.signal == DEFAULT_SIGNAL
            and dataset.has_pictures
            and not pictures_left_out(dataset)
        ):
            self._pictures = Thumbnails.of(dataset, cache, progress)
        values = business.field_values(dataset, grouping.field)
        self._values = None if values is None else values.fillna("").tolist()
        self._names = dataset.page_table["name"].tolist()
        self._classes = np.array(dataset.classes, object)

    def record(self, page: int) -> PageRecord:
        dataset, table, pictures = self._dataset, self.words, self._pictures
        boxes, words, texts = dataset.boxes.rows(page), table.rows(page), dataset.boxes.texts
        box_texts = [] if texts is None else texts[boxes].to_pylist()
        corners = word_boxes = b""
        plain = dataset.page_texts if table.sources[page] == Source.PLAIN_TEXT else None
        if has_words := words.stop > words.start and plain is None:
            corners = np.rint(table.corners[words] * _STEPS).astype("<u2").tobytes()
            word_boxes = (table.boxes[words] - boxes.start).clip(-1).astype("<i4").tobytes()
        width, height = dataset.page_sizes[page].tolist()
        return PageRecord(
            name=self._names[page],
            width=width,
            height=height,
            boxes=dataset.boxes.xywh[boxes].astype("<f8").tobytes(),
            classes=self._classes[dataset.boxes.classes[boxes]].tolist(),
            box_texts=box_texts if any(box_texts) else [],
            words=table.texts[words].to_pylist() if has_words else [],
            corners=corners,
            word_boxes=word_boxes,
            source=int(table.sources[page]),
            turn=int(table.turns[page]),
            thumbnails=pictures.packed(page) if pictures and pictures.comparable[page] else b"",
            field=self._values[page] if self._values else "",
            text="" if plain is None else plain[page].as_py(),
        )


def as_dataset(
    known: Sequence[PageRecord], batch: Sequence[PageRecord], field: str | None
) -> StoredPages:
    """Join the records as two splits, the batch last. `field` names the key field's column."""
    pages = [*known, *batch]
    rows, nowhere = np.arange(len(pages)), np.full(len(pages), -1)
    names = pd.Series([page.name for page in pages], dtype="str")
    table = {
        "name": names,
        "id": names,
        "width": [page.width for page in pages],
        "height": [page.height for page in pages],
        "document": rows,
        "file": 0,
        "position": rows,
        "image": nowhere,
        "frame": 0,
        "pictured": [bool(page.thumbnails) for page in pages],
        "labelled": True,
        "copy": nowhere,
    }
    documents = {"name": names, "split": (rows >= len(known)).astype(np.int64), "identity": rows}
    boxes, classes = _boxes(pages)
    values = pd.Series([page.field or None for page in pages], dtype="str")
    return StoredPages(
        root=Path(),
        format="index",
        fingerprint=uuid.uuid4().hex,
        files=("index",),
        splits=(KNOWN, BATCH),
        classes=classes,
        class_ids={},
        page_table=pd.DataFrame(table),
        document_table=pd.DataFrame(documents),
        boxes=boxes,
        findings=Findings(),
        fields=pd.DataFrame({field or "company": values} if field or values.notna().any() else {}),
        word_table=_words(pages, boxes.offsets),
        thumbnails=[page.thumbnails for page in pages],
    )


def _boxes(pages: Sequence[PageRecord]) -> tuple[Boxes, tuple[str, ...]]:
    labels = pa.array(list(chain.from_iterable(page.classes for page in pages)), pa.string())
    encoded, texts = labels.dictionary_encode(), None
    if any(page.box_texts for page in pages):
        lists = (page.box_texts or [None] * len(page.classes) for page in pages)
        texts = pa.array(list(chain.from_iterable(lists)), pa.string())
    boxes = Boxes(
        offsets=offsets_of(np.array([len(page.classes) for page in pages])),
        xywh=np.frombuffer(b"".join(page.boxes for page in pages), "<f8").reshape(-1, 4).copy(),
        classes=encoded.indices.to_numpy().copy(),
        crowd=np.zeros(len(labels), bool),
        clipped=np.zeros(0, np.int64),
        unclipped=np.zeros((0, 4)),
        texts=texts,
    )
    return boxes, tuple(encoded.dictionary.to_pylist())


def _words(pages: Sequence[PageRecord], box_offsets: Ints) -> WordTable:
    counts = np.array([len(page.words) for page in pages])
    corners = np.frombuffer(b"".join(page.corners for page in pages), "<u2").reshape(-1, 4)
    boxes = np.frombuffer(b"".join(page.word_boxes for page in pages), "<i4")
    table = WordTable(
        offsets=offsets_of(counts),
        texts=pa.array(list(chain.from_iterable(page.words for page in pages)), pa.large_string()),
        corners=corners / np.float32(_STEPS),
        boxes=np.where(boxes >= 0, boxes + np.repeat(box_offsets[:-1], counts), -1),
        sources=np.array([page.source for page in pages], np.int8),
        turns=np.array([page.turn for page in pages], np.int8),
    )
    if not len(plain := np.flatnonzero(table.sources == Source.PLAIN_TEXT)):
        return table
    texts = pa.array([pages[row].text for row in plain.tolist()], pa.string())
    sizes = np.array([(pages[row].width, pages[row].height) for row in plain.tolist()])
    return table.replaced(plain, plain_text_table(texts, sizes))
