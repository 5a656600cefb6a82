"""Time each reader on 10,000 and on 100,000 pages, and the refusal of a huge table.

    python -m benchmarks.readers [--pages 10000 100000] [NAME…]

A page has ten boxes, or twenty words of OCR. Its picture is tiny, since loading reads only headers.
"""

import argparse
import io
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from PIL import Image

from benchmarks.evaluate import seconds
from templateleak_core import InputError, load
from tests.builders import write_shard
from tests.datasets.formats import writers
from tests.datasets.formats.ocr_writers import OCR_WRITERS
from tests.datasets.formats.writers import put

BOXES = writers.SPLITS["test"]["twin"]
WORDS = [(f"word{k}", 20 * k, 30, 20 * k + 18, 40) for k in range(20)]
PAGES_PER_DOCUMENT = 10
Splits = dict[str, list[str]]


def picture(kind: str = "PNG", pages: int = 1) -> bytes:
    buffer, page = io.BytesIO(), Image.new("1", (writers.WIDTH, writers.HEIGHT))
    more = {"save_all": True, "append_images": [page] * (pages - 1), "compression": "group4"}
    page.save(buffer, kind, **(more if kind == "TIFF" else {}))
    return buffer.getvalue()


def each(splits: Splits, step: int = 1) -> Iterator[tuple[str, str]]:
    return ((split, name) for split, names in splits.items() for name in names[::step])


def files(folder: Path, splits: Splits, pattern: str, content: str | bytes, step: int = 1) -> None:
    """Write a file for every `step` pages. A picture or a PDF gets an ending of its own."""
    for split, name in each(splits, step):
        own = content + name.encode() if isinstance(content, bytes) else content
        put(folder / pattern.format(split=split, name=name), own)


def cvat(folder: Path, splits: Splits) -> None:
    pages = [(name, BOXES, f'subset="{split}"') for split, name in each(splits)]
    put(folder / "annotations.xml", writers.cvat_xml(pages, "project"))
    files(folder, splits, "images/{split}/{name}.png", picture())


def labelme(folder: Path, splits: Splits, stem: str = "{name}") -> None:
    content = json.loads(writers.labelme_json("page", BOXES)) | {"imagePath": "page.png"}
    files(folder, splits, f"{{split}}/{stem}.json", json.dumps(content))
    files(folder, splits, f"{{split}}/{stem}.png", picture())


def paddle(folder: Path, splits: Splits) -> None:
    for split, names in splits.items():
        lines = (writers.paddle_line(f"{split}/{name}.png", BOXES) for name in names)
        put(folder / split / "Label.txt", "".join(lines))
    files(folder, splits, "{split}/{name}.png", picture())


def pdfs(folder: Path, splits: Splits, pattern: str) -> None:
    path = writers.plain_pdf(folder / "model.pdf", PAGES_PER_DOCUMENT)
    files(folder, splits, pattern, path.read_bytes() + b"%", PAGES_PER_DOCUMENT)
    path.unlink()


def azure(folder: Path, splits: Splits) -> None:
    labels = writers.azure_json("a.pdf", *[BOXES] * PAGES_PER_DOCUMENT)
    files(folder, splits, "{split}/{name}.pdf.labels.json", labels, PAGES_PER_DOCUMENT)
    pdfs(folder, splits, "{split}/{name}.pdf")


def docile(folder: Path, splits: Splits) -> None:
    labels = writers.docile_json(*[BOXES] * PAGES_PER_DOCUMENT)
    files(folder, splits, "annotations/{name}.json", labels, PAGES_PER_DOCUMENT)
    pdfs(folder, splits, "pdfs/{name}.pdf")
    for split, names in splits.items():
        put(folder / f"{split}.json", json.dumps(names[::PAGES_PER_DOCUMENT]))


def vrdu(folder: Path, splits: Splits) -> None:
    line = writers.vrdu_line("NAME", *[BOXES] * PAGES_PER_DOCUMENT)
    lines = (line.replace("NAME", name) for _, name in each(splits, PAGES_PER_DOCUMENT))
    put(folder / "main/dataset.jsonl", "".join(lines))
    pdfs(folder, splits, "main/pdfs/{name}.pdf")
    lists = {s: [f"{n}.pdf" for n in names[::PAGES_PER_DOCUMENT]] for s, names in splits.items()}
    put(folder / "few_shot-splits/all.json", json.dumps(lists))


def cord(folder: Path, splits: Splits) -> None:
    files(folder, splits, "{split}/json/{name}.json", writers.cord_json("", "", BOXES))
    files(folder, splits, "{split}/image/{name}.png", picture())


def shards(row: dict[str, Any], kind: str, folder: Path, splits: Splits) -> None:
    row = row | {"image": {"bytes": picture(), "path": None}}
    for split, names in splits.items():
        if kind == "parquet":
            write_shard(folder / f"{split}.parquet", [row] * len(names))
        else:
            writers.write_arrow(folder / split, pa.Table.from_pylist([row] * len(names)), 1000)


def lists(folder: Path, splits: Splits) -> None:
    for split, names in splits.items():
        put(folder / f"labels/{split}.txt", "".join(f"{name}/{name}.tif 3\n" for name in names))
    files(folder, splits, "images/{name}/{name}.tif", picture("TIFF"))


def tiffs(folder: Path, splits: Splits) -> None:
    content = picture("TIFF", PAGES_PER_DOCUMENT)
    files(folder, splits, "{split}/{name}.tif", content, PAGES_PER_DOCUMENT)


def ocr(engine: str, folder: Path, splits: Splits) -> None:
    write, pattern = OCR_WRITERS[engine]
    files(
        folder, splits, "{split}/" + pattern.format(name="{name}.png", stem="{name}"), write(WORDS)
    )
    files(folder, splits, "{split}/{name}.png", picture())


def table(folder: Path, splits: Splits) -> None:
    rows = [",".join(map(str, (box[0], *writers.corners(box)))) for box in BOXES]
    lines = (f"{name}.png,{split},600,800,{row}\n" for split, name in each(splits) for row in rows)
    header = "filename,split,width,height,class,xmin,ymin,xmax,ymax\n"
    put(folder / "boxes.csv", header + "".join(lines))


READERS: dict[str, Callable[[Path, Splits], None]] = {
    "cvat": cvat,
    "labelme": labelme,
    "labelme-folders": partial(labelme, stem="{name}/page"),
    "paddleocr": paddle,
    "azure": azure,
    "docile": docile,
    "vrdu": vrdu,
    "cord": cord,
    "donut": partial(shards, writers.donut_row("", "", BOXES), "parquet"),
    "nested": partial(shards, writers.nested_row("", "a", BOXES), "parquet"),
    "arrow": partial(shards, {"objects": writers.objects(BOXES)}, "arrow"),
    "lists": lists,
    "tiff": tiffs,
    **{e.replace(" ", "-"): partial(ocr, e) for e in OCR_WRITERS if "azure" not in e},
    "azure-ocr": partial(ocr, "azure"),
    "table": table,
}


def refuse_table(folder: Path) -> None:
    try:
        load(folder, cache=False)
    except InputError as error:
        print(error)


def time_load(name: str, count: int) -> float:
    names = [f"scan{number}x" for number in range(count)]
    with tempfile.TemporaryDirectory() as scratch:
        READERS[name](Path(scratch), {"train": names[count // 5 :], "test": names[: count // 5]})
        started = time.perf_counter()
        dataset = load(scratch, cache=False)
        taken = time.perf_counter() - started
    assert len(dataset) == count and not len(dataset.left_out())
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(READERS))
    parser.add_argument("--pages", type=int, nargs="+", default=[10_000, 100_000])
    arguments = parser.parse_args()
    for name in arguments.names:
        times = (f"{time_load(name, count):.1f} s" for count in arguments.pages)
        print(f"| {name} | {' | '.join(times)} |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        rows = (f"a.png,Text,{k % 997}.5,{k % 991}.25,9,9\n" for k in range(1_000_001))
        put(Path(scratch, "boxes.csv"), "filename,class,x,y,w,h\n" + "".join(rows))
        print(f"Refused in {seconds(partial(refuse_table, Path(scratch))):.1f} s")


if __name__ == "__main__":
    main()
