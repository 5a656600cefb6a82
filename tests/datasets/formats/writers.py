"""One small data set, written in every format. A page is a list of `(class, x, y, w, h)`."""

import base64
import csv
import io
import json
from itertools import chain
from random import Random
from urllib.parse import quote
from xml.sax.saxutils import escape

import pyarrow as pa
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


def write_darknet(folder):
    """As CVAT exports YOLO 1.1."""
    pictures(folder, "obj_{split}_data/{name}.png")
    for split, name, boxes in PAGES:
        put(folder / f"obj_{split}_data/{name}.txt", yolo_lines(boxes))
    for split, pages in SPLITS.items():
        put(folder / f"{split}.txt", "".join(f"data/obj_{split}_data/{n}.png\n" for n in pages))
    lists = "".join(f"{split} = data/{split}.txt\n" for split in SPLITS)
    put(folder / "obj.data", f"classes = 2\n{lists}names = data/obj.names\nbackup = backup/\n")
    put(folder / "obj.names", "\n".join(CLASSES))


def cvat_xml(pages, kind="task"):
    """`pages` are (name, boxes, further attributes of the image)."""
    labels = "".join(f"<label><name>{name}</name><attributes/></label>" for name in CLASSES)
    images = "".join(
        f'<image id="{number}" name="{name}.png" {more} width="{WIDTH}" height="{HEIGHT}">\n'
        + "".join(
            '<box label="{}" occluded="0" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>\n'.format(
                CLASSES[box[0]], *corners(box)
            )
            for box in boxes
        )
        + "</image>\n"
        for number, (name, boxes, more) in enumerate(pages)
    )
    subsets = "<subsets>Train\nValid\nTest</subsets>" * (kind == "project")
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version>'
        f"<meta><{kind}>{subsets}<labels>{labels}</labels></{kind}></meta>\n{images}</annotations>"
    )


def write_cvat(folder):
    for split, name, _ in PAGES:
        put(folder / f"images/{split.title()}/{name}.png", picture(name))
    pages = [(name, boxes, f'subset="{split.title()}"') for split, name, boxes in PAGES]
    put(folder / "annotations.xml", cvat_xml(pages, "project"))


def write_cvat_tasks(folder):
    pictures(folder, "{split}/images/{name}.png")
    for split, pages in SPLITS.items():
        put(folder / split / "annotations.xml", cvat_xml([(*page, "") for page in pages.items()]))


def labelme_json(name, boxes, embedded=False):
    shapes = [
        {"label": CLASSES[box[0]], "points": [corners(box)[2:], corners(box)[:2]]}
        | {"group_id": None, "shape_type": "rectangle", "flags": {}}
        for box in boxes
    ]
    data = base64.b64encode(picture(name)).decode() if embedded else None
    image = {"imagePath": f"..\\images\\{name}.png", "imageData": data}
    size = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
    return dump({"version": "5.4.1", "flags": {}, "shapes": shapes} | image | size)


def write_labelme(folder, embedded=False):
    if not embedded:
        pictures(folder, "{split}/images/{name}.png")
    for split, name, boxes in PAGES:
        put(folder / f"{split}/json/{name}.json", labelme_json(name, boxes, embedded))


def outline(box):
    left, top, right, bottom = corners(box)
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def paddle_line(path, boxes):
    entries = [
        {"transcription": "née", "points": outline(b), "difficult": False, "key_cls": CLASSES[b[0]]}
        for b in boxes
    ]
    return f"{path}\t{dump(entries)}\n"


def write_paddle(folder, images="{split}", labels="{split}/Label.txt"):
    pictures(folder, images + "/{name}.png")
    for split, pages in SPLITS.items():
        lines = (paddle_line(f"{images.format(split=split)}/{n}.png", b) for n, b in pages.items())
        put(folder / labels.format(split=split), "".join(lines))


def fractions(numbers):
    return [value / (WIDTH, HEIGHT)[place % 2] for place, value in enumerate(numbers)]


def plain_pdf(path, pages=1):
    return write_pdf(path, [[]] * pages, drawing=f"% {path.name}".encode())


def azure_json(document, *pages):
    labels = [
        {
            "label": CLASSES[box[0]],
            "value": [
                {"page": page, "text": "née", "boundingBoxes": [fractions(chain(*outline(box)))]}
            ],
        }
        for page, boxes in enumerate(pages, 1)
        for box in boxes
    ]
    return dump({"document": document, "labels": labels})


def write_azure(folder, kind="pdf"):
    for split, name, boxes in PAGES:
        path = folder / f"{split}/{name}.{kind}"
        plain_pdf(path) if kind == "pdf" else put(path, picture(name))
        put(folder / f"{split}/{name}.{kind}.labels.json", azure_json(path.name, boxes))
    fields = [{"fieldKey": name, "fieldType": "string"} for name in CLASSES]
    put(folder / "train/fields.json", dump({"fields": fields}))


def docile_json(*pages):
    """The first four boxes of a page are fields, and the others are line items."""
    fields, items = [], []
    for page, boxes in enumerate(pages):
        for place, box in enumerate(boxes):
            entry = {"bbox": fractions(corners(box)), "fieldtype": CLASSES[box[0]], "page": page}
            entry |= {"text": "née"} | ({"line_item_id": place // 2} if place >= 4 else {})
            (items if place >= 4 else fields).append(entry)
    sizes = [[WIDTH, HEIGHT]] * len(pages)
    about = {"page_count": len(pages), "cluster_id": 7, "page_sizes_at_200dpi": sizes}
    return dump({"field_extractions": fields, "line_item_extractions": items, "metadata": about})


def write_docile(folder):
    for _, name, boxes in PAGES:
        plain_pdf(folder / f"pdfs/{name}.pdf")
        put(folder / f"annotations/{name}.json", docile_json(boxes))
    for split, pages in (SPLITS | {"trainval": SPLITS["train"] | SPLITS["valid"]}).items():
        put(folder / f"{split.replace('valid', 'val')}.json", json.dumps(list(pages)))


def vrdu_line(name, *pages):
    """The first four boxes of a page are entities, and the others are one line item."""
    annotations, ocr = [], []
    for page, boxes in enumerate(pages):
        names = [CLASSES[box[0]] for box in boxes]
        values = [["née\n", [page, *fractions(corners(box))], [[0, 4]]] for box in boxes]
        annotations += [[n, [value]] for n, value in zip(names[:4], values[:4], strict=True)]
        annotations += [[names[4:], [values[4:]]]] * (len(boxes) > 4)
        tokens = [{"text": text, "bbox": place} for text, place, _ in values]
        ocr.append({"dimension": {"width": WIDTH, "height": HEIGHT}, "tokens": tokens})
    paths = {"filename": f"{name}.pdf", "file_path": f"./pdfs/{name}.pdf"}
    return dump(paths | {"ocr": {"text": "", "pages": ocr}, "annotations": annotations}) + "\n"


def write_vrdu(folder):
    for _, name, _ in PAGES:
        plain_pdf(folder / f"main/pdfs/{name}.pdf")
    put(folder / "main/dataset.jsonl", "".join(vrdu_line(name, b) for _, name, b in PAGES))
    put(folder / "main/meta.json", dump({"entity_name_to_match_func": {"Text": "DefaultMatch"}}))
    lists = {split: [f"{name}.pdf" for name in pages] for split, pages in SPLITS.items()}
    put(folder / "few_shot-splits/lv2-train_4-test_4-valid_1-SD_0.json", dump(lists))


def cord_json(split, name, boxes):
    keys = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
    lines = [
        {"words": [{"quad": dict(zip(keys, chain(*outline(b)), strict=True)), "text": "née"}]}
        | {"category": CLASSES[b[0]], "group_id": 3}
        for b in boxes
    ]
    meta = {"split": split, "image_size": {"width": WIDTH, "height": HEIGHT}}
    return dump({"gt_parse": {"title": name}, "meta": meta, "valid_line": lines})


def write_cord(folder):
    pictures(folder, "{split}/image/{name}.png")
    for split, name, boxes in PAGES:
        put(folder / f"{split}/json/{name}.json", cord_json(split, name, boxes))


def write_rows(folder, row, kind="imagefolder"):
    """Write `row(split, name, boxes)` for each page, in one of Hugging Face's three forms."""
    if kind == "imagefolder":
        pictures(folder, "{split}/{name}.png")
    for split, pages in SPLITS.items():
        rows = {f"{name}.png": row(split, name, boxes) for name, boxes in pages.items()}
        if kind == "imagefolder":
            lines = (dump({"file_name": name} | more) + "\n" for name, more in rows.items())
            put(folder / split / "metadata.jsonl", "".join(lines))
            continue
        rows = [{"image": {"bytes": picture(n[:-4]), "path": n}} | more for n, more in rows.items()]
        if kind == "parquet":
            write_shard(folder / f"data/{split}-00000-of-00001.parquet", rows)
        else:
            write_arrow(folder / split, pa.Table.from_pylist(rows))
    if kind == "arrow":
        put(folder / "dataset_dict.json", dump({"splits": list(SPLITS)}))


def write_arrow(folder, table, rows_per_batch=2):
    name = "data-00000-of-00001.arrow"
    put(folder / "state.json", dump({"_data_files": [{"filename": name}]}))
    put(folder / "dataset_info.json", "{}")
    with pa.ipc.new_stream(folder / name, table.schema) as stream:
        stream.write_table(table, rows_per_batch)


def donut_row(split, name, boxes):
    return {"ground_truth": cord_json(split, name, boxes)}


def nested_row(split, name, boxes):
    regions = [{"label": CLASSES[box[0]], "bbox": fractions(box[1:])} for box in boxes]
    return {"entities": {"title": name}, "layout": {"regions": regions}}


def write_mixed(folder):
    """Training is in COCO, but for a batch in VOC. Validation is in LabelMe, and test in CVAT."""
    pictures(folder, "{split}/images/{name}.png")
    first = {f"{name}.png": SPLITS["train"][name] for name in ("Café (1)", "0012")}
    sizes = {"width": [WIDTH] * len(first), "height": [HEIGHT] * len(first)}
    put(folder / "train/boxes.json", dump(coco(first, CLASSES, **sizes)))
    for name in ("lease", "blank"):
        put(folder / f"train/batch2/{name}.xml", voc_xml(name, SPLITS["train"][name]))
    put(folder / "valid/json/deed.json", labelme_json("deed", SPLITS["valid"]["deed"]))
    put(folder / "test/annotations.xml", cvat_xml([(*p, "") for p in SPLITS["test"].items()]))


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
    "yolo darknet": write_darknet,
    "cvat": write_cvat,
    "cvat tasks": write_cvat_tasks,
    "labelme": write_labelme,
    "labelme embedded": lambda folder: write_labelme(folder, embedded=True),
    "paddleocr": write_paddle,
    "paddleocr lists": lambda folder: write_paddle(folder, "imgs", "{split}_label.txt"),
    "azure": write_azure,
    "azure pictures": lambda folder: write_azure(folder, "png"),
    "docile": write_docile,
    "vrdu": write_vrdu,
    "cord": write_cord,
    "imagefolder donut": lambda folder: write_rows(folder, donut_row),
    "imagefolder nested": lambda folder: write_rows(folder, nested_row),
    "parquet donut": lambda folder: write_rows(folder, donut_row, "parquet"),
    "parquet nested": lambda folder: write_rows(folder, nested_row, "parquet"),
    "arrow": lambda folder: write_rows(folder, lambda *p: {"objects": objects(p[2])}, "arrow"),
    "coco mixed": write_mixed,
}
