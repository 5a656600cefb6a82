"""Small data sets on disk. A page is `name: [(class, x, y, w, h), ...]`, on a 640 × 640 sheet."""

import json
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    ContentStream,
    DictionaryObject,
    FloatObject,
    NameObject,
    NumberObject,
    TextStringObject,
)

SIDE = 640
CLASSES = ["Text", "CheckBox", "Signature"]


def form(*slots):
    """A box in each numbered slot. Different slots are different tokens at B = 32."""
    return [(0, 5 + slot % 30 * 20, 5 + slot // 30 * 20, 10, 10) for slot in slots]


def coco(pages, classes=CLASSES, **image_keys):
    """`image_keys` give further keys as one value per page."""
    images = [
        {"id": i, "file_name": name, "width": SIDE, "height": SIDE}
        | {key: values[i] for key, values in image_keys.items()}
        for i, name in enumerate(pages)
    ]
    boxes = [(i, box) for i, boxes in enumerate(pages.values()) for box in boxes]
    return {
        "images": images,
        "annotations": [
            {"id": n, "image_id": i, "category_id": box[0], "bbox": list(box[1:])}
            for n, (i, box) in enumerate(boxes, 1)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(classes)],
    }


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_coco(folder, **splits):
    for split, pages in splits.items():
        write_json(folder / split / "_annotations.coco.json", coco(pages))
    return folder


def parquet_rows(pages):
    return [
        {
            "file_name": name,
            "width": SIDE,
            "height": SIDE,
            "objects": {
                "bbox": [list(map(float, box[1:])) for box in boxes],
                "category": [box[0] for box in boxes],
            },
        }
        for name, boxes in pages.items()
    ]


def write_shard(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, **options)
    return path


def random_splits(seed, pages=40):
    """Near-copies of a few small templates, so that ties and repeated tokens are common."""
    rng = Random(seed)

    def box():
        return (rng.randrange(2), *(rng.randrange(8) * 40 for _ in "xy"), rng.choice([20, 80]), 20)

    pool = [box() for _ in range(rng.choice([4, 12, 60]))]
    templates = [rng.choices(pool, k=rng.choice([0, 1, 2, 4, 5, 10, 20, 45])) for _ in range(7)]
    splits = {"train": {}, "valid": {}, "test": {}}
    for number in range(pages):
        kept = rng.choice([1, 1, 0.9, 0.7])
        boxes = [b for b in rng.choice(templates) if rng.random() < kept]
        boxes += rng.choices(pool, k=rng.choice([0, 0, 1, 2]))
        rng.shuffle(boxes)
        split = list(splits)[number % 3] if number < 3 else rng.choice(list(splits))
        splits[split][f"scan{number}.png"] = boxes
    return splits


def _pdf_value(value):
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{k}"): _pdf_value(v) for k, v in value.items()})
    if isinstance(value, list | tuple):
        return ArrayObject(map(_pdf_value, value))
    if isinstance(value, str):
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    if isinstance(value, int | float):
        return NumberObject(value) if isinstance(value, int) else FloatObject(value)
    return value


def write_pdf(path, pages, *, page_keys=None, drawing=b"", password=None, field_tree=True):
    """Each page is a list of widget dictionaries. A widget's `Parent` may be a dictionary too."""
    writer, fields = PdfWriter(), []
    for widgets in pages:
        page = writer.add_blank_page(600, 800)
        stream = ContentStream(None, writer)
        stream.set_data(drawing)
        page.replace_contents(stream)
        references = []
        for widget in widgets:
            entry = _pdf_value({"Type": "/Annot", "Subtype": "/Widget", **widget})
            references.append(top := writer._add_object(entry))
            if "Parent" in widget:
                parent = _pdf_value({**widget["Parent"], "Kids": [top]})
                entry[NameObject("/Parent")] = top = writer._add_object(parent)
            fields.append(top)
        page.update(_pdf_value({"Annots": references, **(page_keys or {})}))
    if field_tree:
        writer.root_object.update(_pdf_value({"AcroForm": {"Fields": fields}}))
    if password:
        writer.encrypt(password[0], "owner", algorithm=password[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    writer.write(path)
    return path


def text_field(name="a", rect=(100, 600, 300, 630)):
    return {"FT": "/Tx", "T": name, "Rect": rect}
