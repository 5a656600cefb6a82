"""Make up filled-in forms as lines of text with their places, and write them as COCO.

    python -m benchmarks.paperwork FOLDER PAGES

A template has a heading, labels, a table and small print. Each page fills in its own values, has a
table of its own length, and is shifted, scaled and tilted. Templates draw their labels from one
stock, and several share each paragraph of small print, word for word and at the same place.
"""

import argparse
import json
import math
from dataclasses import dataclass
from pathlib import Path
from random import Random

WIDTH, HEIGHT, LETTER, LINE = 850, 1100, 6.0, 13.0
Line = tuple[str, float, float]
"""A line's text, and its left and top in pixels."""


def word(rng: Random) -> str:
    return "".join(
        rng.choice("bcdfghkmnprstvz") + rng.choice("aeou") for _ in range(rng.randint(3, 4))
    )


@dataclass(frozen=True)
class Template:
    heading: list[Line]
    labels: list[Line]
    columns: list[Line]
    totals: list[Line]
    small_print: list[Line]


def make_templates(count: int, rng: Random, small_print_lines: int = 8) -> list[Template]:
    stock = [word(rng) for _ in range(300)]
    paragraphs = [
        [
            (" ".join(word(rng) for _ in range(14)), 50.0, HEIGHT - 60 - LINE * row)
            for row in range(small_print_lines)
        ]
        for _ in range(count // 4 + 1)
    ]

    def label() -> str:
        return " ".join(rng.sample(stock, rng.randint(1, 2)))

    def template() -> Template:
        left, right, step = rng.uniform(40, 90), rng.uniform(400, 500), rng.uniform(18, 26)
        return Template(
            [
                (f"{word(rng)} {word(rng)} {label()}", rng.uniform(60, 400), 50 + 20 * k)
                for k in (0, 1)
            ],
            [(label(), x, 130 + step * row) for row in range(7) for x in (left, right)],
            [(label(), left + 150 * column + rng.uniform(0, 30), 340) for column in range(5)],
            [(label(), right, step * row) for row in range(3)],
            rng.choice(paragraphs),
        )

    return [template() for _ in range(count)]


def fill_in(template: Template, rng: Random) -> list[Line]:
    rows = rng.randint(1, 14)
    lines = [*template.heading, *template.labels, *template.columns, *template.small_print]
    lines += [
        (" ".join(word(rng) for _ in range(rng.randint(1, 3))), x + 120, y)
        for _, x, y in template.labels
    ]
    for row in range(rows):
        (_, first, top), *rest = template.columns
        lines.append((f"{word(rng)} {word(rng)}", first, top + 20 * (row + 1)))
        lines += [(f"{rng.uniform(1, 999):.2f}", x, top + 20 * (row + 1)) for _, x, _ in rest[2:]]
    return lines + [(text, x, 380 + 20 * rows + y) for text, x, y in template.totals]


def scanned(lines: list[Line], rng: Random) -> list[tuple[str, list[float]]]:
    """Return each line's text and box, on a page that is shifted, scaled and tilted."""
    scale, tilt = rng.uniform(0.8, 0.95), math.radians(rng.uniform(-2, 2))
    shift, found = complex(rng.uniform(20, 40), rng.uniform(20, 40)), []
    for text, x, y in lines:
        width = LETTER * len(text)
        centre = complex(x + width / 2, y + LINE / 2) * scale * complex(1, tilt) + shift
        box = (
            centre.real - width * scale / 2,
            centre.imag - LINE * scale / 2,
            width * scale,
            LINE * scale,
        )
        found.append((text, [round(value, 1) for value in box]))
    return found


def write_paperwork(
    folder: Path,
    pages: int,
    templates: int,
    seed: int = 0,
    small_print_lines: int = 8,
    tested: int = 0,
) -> dict[str, int]:
    """Write train.json and test.json, which has `tested` pages or else a fifth of them.

    Return each page name's template.
    """
    rng, tested = Random(seed), tested or pages // 5
    designs, truth = make_templates(templates, rng, small_print_lines), {}
    chosen = rng.choices(range(templates), [1 / (rank + 2) for rank in range(templates)], k=pages)
    folder.mkdir(parents=True, exist_ok=True)
    for split, numbers in (("test", range(tested)), ("train", range(tested, pages))):
        images, boxes = [], list[dict[str, object]]()
        for number in numbers:
            truth[name := f"page{number}x.png"] = chosen[number]
            images.append({"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT})
            for text, box in scanned(fill_in(designs[chosen[number]], rng), rng):
                ids = {"id": len(boxes) + 1, "image_id": number, "category_id": 1}
                boxes.append(ids | {"bbox": box, "text": text})
        content = {
            "images": images,
            "annotations": boxes,
            "categories": [{"id": 1, "name": "text"}],
        }
        (folder / f"{split}.json").write_text(json.dumps(content))
    return truth


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pages", type=int)
    arguments = parser.parse_args()
    write_paperwork(arguments.folder, arguments.pages, arguments.pages // 10)
