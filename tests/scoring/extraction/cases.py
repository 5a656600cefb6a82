"""Small sets of forms as in FUNSD, and of receipts as in SROIE."""

import json
from random import Random

from PIL import Image

from tests.builders import write_json

LABELS = ["question", "answer", "header", "other"]
SHOPS = ["alder", "birch", "cedar", "damson", "elm", "fir", "gorse", "hazel", "ivy", "juniper"]
SHOPS += ["kelp", "larch", "maple", "nettle", "oak", "poplar", "quince", "rowan", "sorrel", "thyme"]


def entity(label, text, row):
    words = [
        {"text": word, "box": [10 + 60 * n, 10 + 12 * row, 60 + 60 * n, 20 + 12 * row]}
        for n, word in enumerate(text.split(" "))
    ]
    box = words[0]["box"][:2] + words[-1]["box"][2:]
    return {"id": row, "label": label, "text": text, "box": box, "words": words, "linking": []}


def write_forms(folder, pictures=True, **splits):
    """Each page is `name: [(label, text), ...]`."""
    for split, pages in splits.items():
        for name, lines in pages.items():
            form = [entity(*line, row) for row, line in enumerate(lines)]
            write_json(folder / split / "annotations" / f"{name}.json", {"form": form})
            if pictures:
                (folder / split / "images").mkdir(exist_ok=True)
                paper = Image.new("L", (400, 40 + 12 * len(lines)), 255)
                paper.save(folder / split / "images" / f"{name}.png")
    return folder


def gold_tags(lines):
    return [
        "O" if label == "other" else f"{'I' if n else 'B'}-{label}"
        for label, text in lines
        for n, _ in enumerate(text.split(" "))
    ]


def random_lines(rng):
    return [
        (rng.choice(LABELS), " ".join(rng.choices(SHOPS, k=rng.randint(1, 4))))
        for _ in range(rng.randint(1, 9))
    ]


def receipt(shop, rng):
    """Its lines, and its fields."""
    date, total = f"{rng.randint(10, 28)}/12/2018", f"{rng.randint(1, 9)}.{rng.randint(1, 9)}0"
    fields = {"company": f"{shop} stores".upper(), "date": date, "total": total}
    thanks = f"THANK YOU {shop}@mail www.{shop}stores {SHOPS.index(shop)}01 {shop}town"
    return [fields["company"], f"DATE:{date}", f"TOTAL RM{total}", thanks], fields


def write_receipts(folder, **splits):
    """Each split is a list of shops. Returns every page's fields, by split and name."""
    rng, fields = Random(0), {}
    for split, shops in splits.items():
        (folder / split / "box").mkdir(parents=True)
        for number, shop in enumerate(shops):
            name = f"{split}{number:02d}x"
            lines, values = receipt(shop, rng)
            rows = [
                f"10,{y},200,{y},200,{y + 20},10,{y + 20},{text}"
                for y, text in zip(range(10, 400, 30), lines, strict=False)
            ]
            (folder / split / "box" / f"{name}.txt").write_text("\n".join(rows))
            write_json(folder / split / "entities" / f"{name}.txt", values)
            fields.setdefault(split, {})[name] = values
    return fields


def write_shops(folder):
    """Six shops are in both splits, ten only in training, and four only in the test."""
    return write_receipts(folder, train=SHOPS[:16] * 2, test=SHOPS[:6] + SHOPS[16:] * 2)


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
