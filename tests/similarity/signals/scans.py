"""Made-up forms, and what scanning, OCR and augmentation do to them."""

import io
import string

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from templateleak_core import load
from tests.builders import SIDE, coco, write_json


def fields(rng, count=20):
    """Return random boxes (class, x, y, w, h) on separate lines, well inside the page."""
    tops = 100.0 + 14 * rng.choice(32, count, replace=False)
    return [
        (int(rng.integers(2)), rng.uniform(100, 380), top, rng.uniform(20, 160), 11.0)
        for top in tops
    ]


def scanned(boxes, rng, *, shift=(0, 0), scale=(1, 1), degrees=0, jitter=0.0):
    """Move boxes as a scanner does, and shuffle them. A tilted box becomes its upright bounds."""
    turn, moved = np.exp(1j * np.radians(degrees)), []
    for label, x, y, w, h in boxes:
        corners = np.array([complex(x + i * w, y + j * h) for i in (0, 1) for j in (0, 1)])
        corners = (corners - SIDE / 2 * (1 + 1j)) * turn
        points = np.column_stack([corners.real, corners.imag]) * scale + shift + SIDE / 2
        low, high = (
            points.min(0) + rng.normal(0, jitter, 2),
            points.max(0) + rng.normal(0, jitter, 2),
        )
        moved.append((label, *low.tolist(), *(high - low).tolist()))
    return [moved[i] for i in rng.permutation(len(moved))]


def words(rng, count):
    letters = list(string.ascii_lowercase)
    return ["".join(rng.choice(letters, rng.integers(4, 10))) for _ in range(count)]


def lines(rng, count):
    return [" ".join(words(rng, 4)) for _ in range(count)]


def misread(text, rng, rate):
    slips = (lambda c: "", lambda c: c + "r", lambda c: rng.choice(list("eoc1")))
    return "".join(slips[rng.integers(3)](c) if rng.random() < rate else c for c in text)


def load_lines(folder, splits, boxes=None):
    """Load pages that are lists of lines. Unless given, each page's boxes lie anywhere."""
    rng = np.random.default_rng(0)
    for split, pages in splits.items():
        placed = {
            name: (boxes or {}).get(name)
            or [(0, *rng.uniform(20, 400, 2), rng.uniform(20, 200), 9) for _ in texts]
            for name, texts in pages.items()
        }
        content = coco(placed)
        texts = [text for page in pages.values() for text in page]
        for entry, text in zip(content["annotations"], texts, strict=True):
            entry["text"] = text
        write_json(folder / f"{split}.json", content)
    return load(folder, cache=False)


def picture(rng, line_count):
    """Draw random lines on white paper, at the same heights on every page."""
    image = Image.new("L", (600, 800), 255)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    for row in range(line_count):
        draw.text((60, 70 + 26 * row), " ".join(words(rng, 7)), 0, font)
    return image


def _recompressed(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=20)
    return Image.open(buffer)


CHANGES = {
    "smaller": lambda image: image.resize((240, 320)),
    "stretched": lambda image: image.resize((640, 640)),
    "recompressed": _recompressed,
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.6),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.4),
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "upside-down": lambda image: image.transpose(Image.Transpose.FLIP_TOP_BOTTOM),
    "padded": lambda image: ImageOps.expand(image.resize((420, 560)), (140, 200, 40, 40), 0),
    "turned": lambda image: image.rotate(180),
}


def twins(result):
    """Map each overlap page to its nearest training page."""
    pages = result.pages().query("slice == 'overlap'")
    return dict(zip(pages["page"], pages["nearest_train_page"], strict=True))
