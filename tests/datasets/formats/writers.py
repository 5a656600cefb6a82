"""One small data set, written in every format. A page is a list of `(class, x, y, w, h)`."""

import csv
import io
import json
from random import Random
from urllib.parse import quote
from xml.sax.saxutils import escape

from openpyxl import Workbook
from PIL import Image

from tests.builders import coco, write_pdf, write_shard

WIDTH, HEIGHT = 600, 800
CLASSES = ["Text", "CheckBox"]


def _page(seed, count=10):
    rng = Random(seed)
    return [(k % 2, rng.randrange(40) * 10 + 3, 30 + 60 * k + 1, 101, 21) for k in range(count)]


SPLITS = {
    "train": {"Café (1)": _page(1), "0012": _page(2), "lease": _page(3), "blank": []},
    "valid": {"deed": _page(4)},
    "test": {"twin": _page(1), "near": _page(2, 9), "later": _page(4), "new [a]": _page(5)},
}
PAGES = [(split, name, boxes) for split, pages in SPLITS.items() for name, boxes in pages.items()]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def picture(name, size=(WIDTH, HEIGHT), kind="PNG", **options):
    buffer = io.BytesIO()
    Image.new("L", size, Random(name).randrange(100, 256)).save(buffer, kind, **options)
    return buffer.getvalue() + name.encode()


def pictures(folder, pattern):
    for split, name, _ in PAGES:
        put(folder / pattern.format(split=split, name=name), picture(name))


def corners(box):
    _, x, y, width, height = box
    return [x, y, x + width, y + height]


def dump(value):
    return json.dumps(value, ensure_ascii=False)


def write_coco(folder):
    pictures(folder, "{split}2017/{name}.png")
    for split, pages in SPLITS.items():
        sizes = {"width": [WIDTH] * len(pages), "height": [HEIGHT] * len(pages)}
        content = coco({f"{name}.png": boxes for name, boxes in pages.items()}, CLASSES, **sizes)
        put(folder / f"annotations/instances_{split}2017.json", dump(content))


def yolo_lines(boxes):
    rows = [
        (c, (x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT)
        for c, x, y, w, h in boxes
    ]
    return "".join("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in rows)


def write_yolo(folder, labels="{split}/labels", images="{split}/images", lines=yolo_lines):
    pictures(folder, images + "/{name}.png")
    for split, name, boxes in PAGES:
        put(folder / labels.format(split=split) / f"{name}.txt", lines(boxes))
    put(
        folder / "data.yaml",
        "train: ../train/images\nval: ../valid/images\nnames: [Text, CheckBox]\n",
    )


def voc_xml(name, boxes):
    objects = "".join(
        f"<object><name>{CLASSES[box[0]]}</name><bndbox>"
        + "".join(
            f"<{k}>{v}</{k}>"
            for k, v in zip(("xmin", "ymin", "xmax", "ymax"), corners(box), strict=True)
        )
        + "</bndbox></object>\n"
        for box in boxes
    )
    return (
        f'<?xml version="1.0" encoding="utf-8"?>\n'
        f"<annotation><filename>{escape(name)}.png</filename>"
        f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>\n{objects}</annotation>"
    )


def write_voc(folder):
    pictures(folder, "JPEGImages/{name}.png")
    for _, name, boxes in PAGES:
        put(folder / f"Annotations/{name}.xml", voc_xml(name, boxes))
    lists = SPLITS | {"trainval": SPLITS["train"] | SPLITS["valid"]}
    for split, pages in lists.items():
        put(folder / f"ImageSets/Main/{split.replace('valid', 'val')}.txt", "\n".join(pages))


def entities(boxes):
    return [{"box": corners(box), "label": CLASSES[box[0]], "text": "née"} for box in boxes]


def write_funsd(folder):
    pictures(folder, "{split}_data/images/{name}.png")
    for split, name, boxes in PAGES:
        put(folder / f"{split}_data/annotations/{name}.json", dump({"form": entities(boxes)}))


def write_xfund(folder):
    pictures(folder, "fr.{split}/{name}.png")
    for split, pages in SPLITS.items():
        documents = [
            {"id": name, "document": entities(boxes)}
            | {"img": {"fname": f"{name}.png", "width": WIDTH, "height": HEIGHT}}
            for name, boxes in pages.items()
        ]
        put(folder / f"fr.{split}.json", dump({"lang": "fr", "documents": documents}))


def write_sroie(folder, box="{split}/box/{name}.txt", key="{split}/entities/{name}.txt"):
    pictures(folder, "{split}/img/{name}.jpg")
    for split, name, boxes in PAGES:
        lines = [
            f'{a},{b},{c},{b},{c},{d},{a},{d},née, "1,50"' for a, b, c, d in map(corners, boxes)
        ]
        put(folder / box.format(split=split, name=name), "\n".join(lines))
        put(folder / key.format(split=split, name=name), dump({"company": name, "total": 1.5}))


def region(box):
    _, x, y, w, h = box
    place = {"x": x / 6, "y": y / 8, "width": w / 6, "height": h / 8, "rotation": 0}
    return place | {"rectanglelabels": [CLASSES[box[0]]]}


def write_label_studio(folder, minimal=False):
    pictures(folder, "images/0a1b2c3d-{name}.png")
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    for split, pages in SPLITS.items():
        tasks = []
        for name, boxes in pages.items():
            data = {"image": f"/data/upload/3/0a1b2c3d-{quote(name)}.png"}
            results = [{"id": f"r{n}", "value": region(b)} | size for n, b in enumerate(boxes)]
            full = {"annotations": [{"result": results}], "data": data}
            tasks.append(data | {"label": [region(b) | size for b in boxes]} if minimal else full)
        put(folder / f"{split}.json", dump(tasks))


def objects(boxes):
    return {"bbox": [list(box[1:]) for box in boxes], "category": [CLASSES[b[0]] for b in boxes]}


def write_parquet(folder):
    """Write shards as Hugging Face does from an image folder, with no name or size columns."""
    for split, pages in SPLITS.items():
        rows = [
            {"image": {"bytes": picture(name), "path": f"{name}.png"}, "objects": objects(boxes)}
            for name, boxes in pages.items()
        ]
        write_shard(folder / f"data/{split}-00000-of-00001.parquet", rows)


def write_metadata(folder):
    pictures(folder, "{split}/{name}.png")
    for split, pages in SPLITS.items():
        rows = [{"file_name": f"{name}.png", "objects": objects(b)} for name, b in pages.items()]
        put(folder / split / "metadata.jsonl", "".join(dump(row) + "\n" for row in rows))


def table_rows():
    header = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax", "split"]
    return [header] + [
        [
            f"{name}.png",
            WIDTH,
            HEIGHT,
            *([CLASSES[box[0]], *corners(box)] if box else [""] * 5),
            split,
        ]
        for split, name, boxes in PAGES
        for box in boxes or [None]
    ]


def write_csv(folder, rows=None, delimiter=","):
    pictures(folder, "scans/{name}.png")
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows or table_rows())
    put(folder / "boxes.csv", text.getvalue())


def write_workbook(folder):
    pictures(folder, "scans/{name}.png")
    (header, *rows), workbook = table_rows(), Workbook()
    for split in SPLITS:
        sheet = workbook.create_sheet(split.upper())
        for row in [["Boxes"], [], header[:-1], *(row[:-1] for row in rows if row[-1] == split)]:
            sheet.append(row)
    workbook.save(folder / "boxes.xlsx")


def write_pdfs(folder):
    for split, name, boxes in PAGES:
        widgets = [
            {
                "FT": ["/Tx", "/Btn"][c],
                "T": f"{name}{y}",
                "Rect": (x, HEIGHT - y - h, x + w, HEIGHT - y),
            }
            for c, x, y, w, h in boxes
        ]
        write_pdf(folder / split / f"{name}.pdf", [widgets])


WRITERS = {
    "coco": write_coco,
    "yolo": write_yolo,
    "voc": write_voc,
    "funsd": write_funsd,
    "xfund": write_xfund,
    "sroie": write_sroie,
    "label-studio": write_label_studio,
    "label-studio min": lambda folder: write_label_studio(folder, minimal=True),
    "parquet": write_parquet,
    "imagefolder": write_metadata,
    "table": write_csv,
    "table xlsx": write_workbook,
    "pdf": write_pdfs,
}
