"""Read one row of a Hugging Face data set, for the `parquet` and `metadata` formats."""

from collections.abc import Mapping, Sequence
from typing import Any

from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.text import as_list, as_object, as_text
from templateleak_core.datasets.formats.base import DOCUMENT_KEYS
from templateleak_core.datasets.formats.builder import Builder, Word, bounding_box, four_numbers

NAME_KEYS = ("file_name", "filename", "image_path", "image_name")
CLASS_KEYS = ("category", "category_id", "categories", "label", "labels")
WORD_KEYS, BOX_KEYS = ("words", "tokens"), ("bboxes", "boxes", "bbox")
TAG_KEYS = ("ner_tags", "labels", "word_labels", "tags")
NOT_FIELDS = {"id", "image_id", "image", "width", "height", "split", *NAME_KEYS, *DOCUMENT_KEYS}


def first_of(record: Mapping[str, Any], keys: Sequence[str]) -> Any:
    """Return the value of the first of these keys that is not None, or None."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def add_record(builder: Builder, record: dict[str, Any], tag_names: Mapping[str, str]) -> None:
    """Add a row as a page. Its boxes are its `objects`, or the entities of its tagged words."""
    page = builder.page(
        first_of(record, NAME_KEYS),
        (record.get("width"), record.get("height")),
        page_id=first_of(record, ("image_id", "id")),
        document=first_of(record, DOCUMENT_KEYS),
        split=record.get("split"),
        fields={k: v for k, v in record.items() if k not in NOT_FIELDS and as_text(v)},
    )
    if first_of(record, WORD_KEYS) is not None:
        _add_entities(builder, page, record, tag_names)
        return
    objects = record.get("objects", record)
    if isinstance(objects, dict):
        boxes = as_list(first_of(objects, BOX_KEYS))
        labels, texts = (_per_box(first_of(objects, k), boxes) for k in (CLASS_KEYS, ("text",)))
        rows = list(zip(boxes, labels, texts, strict=True))
    else:
        entries = map(as_object, as_list(objects))
        rows = [(e.get("bbox"), first_of(e, CLASS_KEYS), e.get("text")) for e in entries]
    for number, (box, label, text) in enumerate(rows, 1):
        builder.box(page, number, label, four_numbers(box), text)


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
        entities[-1][2].append((as_text(word) or "", four_numbers(box)))
    for number, label, members in entities:
        corners = [value for _, place in members for value in place]
        text = " ".join(word for word, _ in members)
        builder.box(page, number, label, bounding_box(corners), text, members)


def stale_cards(export: Export) -> list[str]:
    """Return the files that state the old split sizes, which Hugging Face would check."""
    card = export.dataset.root / "README.md"
    sized = card.is_file() and b"dataset_info:" in card.read_bytes()
    return ["dataset_infos.json", *["README.md"] * sized]
