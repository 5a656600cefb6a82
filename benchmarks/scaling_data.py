"""Write the data sets of `benchmarks.scaling`: one kind of page, at any size.

    python -m benchmarks.scaling_data FOLDER KIND PAGES TEMPLATES

Every page is an edited copy of one of the templates, which are equally common. A tenth are in test.
"""

import argparse
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from string import ascii_lowercase

import numpy as np
import pandas as pd
from PIL import Image
from pypdf import PdfWriter

from benchmarks.generate import HEIGHT, WIDTH, Pages, random_boxes, write_parquet
from benchmarks.paperwork import word

EDIT_RATE, TYPO_RATE = 0.15, 0.02
"""The chance that a box, a question or a heading is replaced, and that a name's letter is."""
QUESTIONS, HEADINGS, DOCUMENT_PAGES = 20, 25, 5
_ENDINGS = ("ltd", "trading ltd", "and sons", "services inc", "enterprise sdn bhd", "gmbh")


def splits(count: int) -> Iterator[tuple[str, slice]]:
    yield "test", slice(0, count // 10)
    yield "train", slice(count // 10, count)


def edited_rows(count: int, templates: int, size: int, stock: int) -> np.ndarray:
    """Return (count, size): the templates' items, some replaced by one of `stock` further ones."""
    rng = np.random.default_rng(0)
    rows = rng.integers(templates, size=(count, 1)) * size + np.arange(size)
    others = templates * size + rng.integers(stock, size=rows.shape)
    return np.where(rng.random(rows.shape) < EDIT_RATE, others, rows)


def write_boxes(folder: Path, count: int, templates: int, size: int = 25) -> None:
    rows = edited_rows(count, templates, size, count * size).ravel()
    boxes, classes = random_boxes(np.random.default_rng(1), (templates + count) * size)
    names = [f"page{page}x.png" for page in range(count)]
    pages = Pages(names, np.arange(count + 1) * size, boxes[rows], classes[rows])
    for split, part in splits(count):
        write_parquet(pages, part.start, part.stop, folder / f"{split}.parquet")


def phrases(count: int, rng: Random) -> np.ndarray:
    return np.array([f"{word(rng)} {word(rng)}" for _ in range(count)], object)


def write_forms(folder: Path, count: int, templates: int) -> None:
    """Write COCO files of questions and answers, with a company that OCR has sometimes misread."""
    rng, rows = Random(0), edited_rows(count, templates, QUESTIONS, 5000)
    owners = np.median(rows, axis=1).astype(np.int64) // QUESTIONS % templates
    firms = [f"{name} {rng.choice(_ENDINGS)}" for name in phrases(templates, rng)]
    companies = [
        "".join(rng.choice(ascii_lowercase) if rng.random() < TYPO_RATE else c for c in firms[k])
        for k in owners
    ]
    questions, answers = phrases(templates * QUESTIONS + 5000, rng), phrases(50_000, rng)
    random = np.random.default_rng(1)
    corners = random.uniform((60, 60), (WIDTH - 700, HEIGHT - 100), (templates, QUESTIONS, 2))
    corners = corners[owners] + random.normal(0, 1.5, (count, QUESTIONS, 2))
    texts = np.stack([questions[rows], random.choice(answers, rows.shape)], axis=2)
    boxes = np.empty((count, QUESTIONS, 2, 4))
    boxes[..., :2], boxes[..., 2:] = corners[:, :, None] + [(0, 0), (300, 0)], (280, 30)
    names = [f"page{page}x.png" for page in range(count)]
    images = pd.DataFrame({"id": range(count), "file_name": names, "company": companies})
    for split, part in splits(count):
        pages = np.arange(count)[part].repeat(2 * QUESTIONS)
        columns = {
            "id": np.arange(len(pages)) + 1,
            "image_id": pages,
            "category_id": np.arange(len(pages)) % 2,
            "bbox": boxes[part].reshape(-1, 4).round().tolist(),
            "text": texts[part].ravel(),
        }
        sections = {
            "categories": json.dumps([{"id": 0, "name": "question"}, {"id": 1, "name": "answer"}]),
            "images": images[part].assign(width=WIDTH, height=HEIGHT).to_json(orient="records"),
            "annotations": pd.DataFrame(columns).to_json(orient="records"),
        }
        content = ",".join(f'"{key}":{text}' for key, text in sections.items())
        (folder / f"{split}.json").write_text("{" + content + "}")


def write_pictures(folder: Path, count: int, templates: int) -> None:
    """Write parquet shards of small pictures, each with 25 dark bars."""
    rows = edited_rows(count, templates, 25, count * 25)
    bars = np.random.default_rng(1).integers(
        (4, 4, 5), (90, 120, 30), ((templates + count) * 25, 3)
    )

    def picture(page: int) -> dict[str, object]:
        pixels, file = np.full((128, 128), 255, np.uint8), io.BytesIO()
        for x, y, width in bars[rows[page]].tolist():
            pixels[y : y + 3, x : x + width] = 60
        Image.fromarray(pixels).save(file, "PNG")
        return {"bytes": file.getvalue(), "path": f"page{page}x.png"}

    for split, part in splits(count):
        table = pd.DataFrame({"image": map(picture, range(count)[part])})
        table.to_parquet(folder / f"{split}.parquet", row_group_size=100)


def write_documents(folder: Path, count: int, templates: int) -> None:
    """Write blank PDFs of five pages, each with a list of its headings, as FinTOC has."""
    rows = edited_rows(count // DOCUMENT_PAGES, templates, HEADINGS, 5000)
    headings = phrases(templates * HEADINGS + 5000, Random(0))
    for split, part in splits(len(rows)):
        (folder / split).mkdir()
        for number in range(len(rows))[part]:
            writer = PdfWriter()
            for _ in range(DOCUMENT_PAGES):
                writer.add_blank_page(600, 800)
            writer.add_metadata({"/Title": str(number)})
            writer.write(path := folder / split / f"report{number}x.pdf")
            titles = [{"text": text, "page": 2, "depth": "1"} for text in headings[rows[number]]]
            Path(f"{path}.fintoc4.json").write_text(json.dumps(titles))


WRITERS: dict[str, Callable[[Path, int, int], None]] = {
    "boxes": write_boxes,
    "many-boxes": partial(write_boxes, size=100),
    "forms": write_forms,
    "pictures": write_pictures,
    "documents": write_documents,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=WRITERS)
    parser.add_argument("pages", type=int)
    parser.add_argument("templates", type=int)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True)
    WRITERS[arguments.kind](arguments.folder, arguments.pages, arguments.templates)
