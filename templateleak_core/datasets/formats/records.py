"""Read the rows of a Hugging Face data set, whether from shards or from a `metadata.jsonl`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from templateleak_core._runtime.messages import counted, listed
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.text import as_list, as_object, as_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import cord
from templateleak_core.datasets.formats.base import DOCUMENT_KEYS, Reading, Sizing
from templateleak_core.datasets.formats.builder import (
    Box,
    Builder,
    Word,
    around_points,
    bounding_box,
    four_numbers,
    to_corners,
)

NAME_KEYS = ("file_name", "filename", "image_path", "image_name")
CLASS_KEYS = ("category", "category_id", "categories", "label", "labels")
WORD_KEYS, BOX_KEYS = ("words", "tokens"), ("bboxes", "boxes", "bbox", "box")
TAG_KEYS = ("ner_tags", "labels", "word_labels", "tags")
DONUT_KEY = "ground_truth"
SIZE_KEY = re.compile(
    r"((.+\.)?(image|img|page)?_?(size|dimensions?)\.|(image|img)[._])?(?P<side>width|height)"
)
"""A column that gives the page's width or height, such as `width` or `image_size.width`."""
_NOT_FIELDS = {"id", "image_id", "image", "image.path", "split", *NAME_KEYS, *DOCUMENT_KEYS}
_MAX_DEPTH = 8

ClassNames = Callable[[tuple[str, ...]], Mapping[str, str] | None]
"""Given the path of a column, returns the names that its ids stand for, if any are stated."""


def first_of(record: Mapping[str, Any], keys: Sequence[str]) -> Any:
    """Return the value of the first of these keys that is not None, or None."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def is_field(key: str) -> bool:
    """Whether a column, with a name such as `entities.company` if it is nested, is a field."""
    return key not in _NOT_FIELDS and not SIZE_KEY.fullmatch(key)


class RowReader:
    """Collects one file's rows as pages. Their fields and their boxes may be nested."""

    def __init__(self, file: str, class_names: ClassNames = lambda path: None) -> None:
        self._file, self._class_names, self._builder = file, cache(class_names), Builder(file)
        self._kinds: set[str] = set()
        self._declared: Mapping[str, str] | None = None
        self._broken: list[str] = []

    def add(self, record: dict[str, Any]) -> None:
        name, truth = first_of(record, NAME_KEYS), _ground_truth(record)
        if truth is None:
            self._broken.append(str(name))
        if truth or truth is None:
            record = {key: value for key, value in record.items() if key != DONUT_KEY}
        groups = dict(_groups(record, ()))
        flat = {".".join((*p, k)): v for p, group in groups.items() for k, v in group.items()}
        size = {found["side"]: v for k, v in flat.items() if v and (found := SIZE_KEY.fullmatch(k))}
        fields = {key: value for key, value in flat.items() if is_field(key) and as_text(value)}
        for key, value in fields.items():  # A `ClassLabel` is stored as its number.
            if isinstance(value, int) and (names := self._class_names(tuple(key.split(".")))):
                fields[key] = names.get(str(value), value)
        page = self._builder.page(
            name,
            (size.get("width"), size.get("height")) if size or not truth else cord.size(truth),
            page_id=first_of(record, ("image_id", "id")),
            document=first_of(record, DOCUMENT_KEYS),
            split=record.get("split"),
            fields=fields | (cord.fields(truth) if truth else {}),
        )
        if truth and cord.add_boxes(self._builder, page, truth):
            self._kinds.add("lines")
        else:
            self._add_boxes(page, groups)

    def reading(self, findings: Findings) -> Reading:
        if self._broken:
            findings.warnings.append(
                f"{self._file}: {counted(len(self._broken), 'page')} with a {DONUT_KEY} that is "
                f"not valid JSON, and is left out: {listed(self._broken)}."
            )
        reading = self._builder.reading()
        if self._declared:
            reading.class_names, reading.typed_classes = dict(self._declared), False
        reading.may_be_corners = self._kinds == {"objects"}
        reading.sizing = Sizing.WORDS if "words" in self._kinds else Sizing.IMAGE
        if not len(reading.xywh):
            reading.sizing = Sizing.FRACTIONS
        return reading

    def _add_boxes(self, page: int, groups: Mapping[tuple[str, ...], dict[str, Any]]) -> None:
        """Add the first boxes found: tagged words, parallel lists, or a list of objects."""
        for path, group in sorted(groups.items(), key=lambda item: item[0] != ("objects",)):
            boxes = first_of(group, BOX_KEYS)
            if isinstance(boxes, list) and first_of(group, WORD_KEYS) is not None:
                key = next((key for key in TAG_KEYS if key in group), "")
                _add_entities(self._builder, page, group, self._class_names((*path, key)) or {})
                self._kinds.add("words")
                return
            if isinstance(boxes, list):
                labels, texts = (
                    _per_box(first_of(group, k), boxes) for k in (CLASS_KEYS, ("text",))
                )
                self._add_objects(page, path, group, list(zip(boxes, labels, texts, strict=True)))
                return
            for key, value in group.items():
                entries = list(map(as_object, as_list(value)))
                if any(first_of(entry, BOX_KEYS) is not None for entry in entries):
                    rows = [
                        (first_of(e, BOX_KEYS), first_of(e, CLASS_KEYS), e.get("text"))
                        for e in entries
                    ]
                    self._add_objects(page, (*path, key), entries[0], rows)
                    return

    def _add_objects(
        self, page: int, path: tuple[str, ...], keys: Mapping[str, Any], rows: list[tuple[Any, ...]]
    ) -> None:
        class_key = next((key for key in CLASS_KEYS if key in keys), None)
        self._declared = self._declared or self._class_names((*path, class_key or ""))
        self._kinds.add("objects")
        for number, (box, label, text) in enumerate(rows, 1):
            self._builder.box(page, number, label if class_key else "text", four_numbers(box), text)


def _ground_truth(record: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return Donut's `ground_truth`, parsed: empty if there is none, and None if it is damaged."""
    truth = record.get(DONUT_KEY)
    if isinstance(truth, str) and truth.lstrip().startswith("{"):
        try:
            truth = json.loads(truth)
        except (ValueError, RecursionError):
            return None
    if not (truth := as_object(truth)) or cord.KEYS & set(truth):
        return truth
    return {"gt_parse": truth}


def _groups(
    record: dict[str, Any], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Yield the record and each object within it, with the keys that lead there."""
    yield path, record
    for key, value in record.items() if len(path) < _MAX_DEPTH else ():
        if isinstance(value, dict):
            yield from _groups(value, (*path, key))


def _word_corners(box: object) -> Box:
    """Read a word's place: its two corners, or the points around it."""
    return (
        to_corners(around_points(box))
        if len(as_list(box)) != 4 or isinstance(as_list(box)[0], list)
        else four_numbers(box)
    )


def _per_box(values: object, boxes: list[Any]) -> list[Any]:
    """Return one value per box. A list of another length cannot be matched, and gives Nones."""
    return values if isinstance(values, list) and len(values) == len(boxes) else [None] * len(boxes)


def _add_entities(
    builder: Builder, page: int, record: dict[str, Any], tag_names: Mapping[str, str]
) -> None:
    """Join words tagged B-X, I-X… into one box of class x, as FUNSD has them."""
    boxes, stated = as_list(first_of(record, BOX_KEYS)), first_of(record, TAG_KEYS)
    words = _per_box(first_of(record, WORD_KEYS), boxes)
    tags = ["word"] * len(boxes) if stated is None else _per_box(stated, boxes)
    entities: list[tuple[int, str, list[Word]]] = []
    for number, (word, box, tag) in enumerate(zip(words, boxes, tags, strict=True), 1):
        name = tag_names.get(as_text(tag) or "", as_text(tag) or "")
        prefix, label = (name[0], name[2:].lower()) if name[1:2] in ("-", "_") else ("", name)
        label = "other" if name == "O" else label
        if not (prefix in ("I", "E") and entities and entities[-1][1] == label):
            entities.append((number, label, []))
        entities[-1][2].append((as_text(word) or "", _word_corners(box)))
    for number, label, members in entities:
        corners = [value for _, place in members for value in place]
        text = " ".join(word for word, _ in members)
        builder.box(page, number, label, bounding_box(corners), text, members)


def with_split(truth: Any, split: str) -> Any:
    """Return a `ground_truth` whose `meta` names the new split, as CORD's does."""
    parsed = _ground_truth({DONUT_KEY: truth}) if isinstance(truth, str) else None
    if not parsed or as_object(parsed.get("meta")).get("split") in (None, split):
        return truth
    return json.dumps(parsed | {"meta": parsed["meta"] | {"split": split}})


def stale_cards(export: Export) -> list[str]:
    """Return the files that state the old split sizes, which Hugging Face would check."""
    card = export.dataset.root / "README.md"
    sized = card.is_file() and b"dataset_info:" in card.read_bytes()
    return ["dataset_infos.json", *["README.md"] * sized]
