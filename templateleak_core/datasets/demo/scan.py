"""Imitate an office scanner: a PDF's first page becomes a grey, tilted picture with no text."""

from contextlib import closing
from io import BytesIO
from random import Random

import numpy as np
import pypdfium2 as pdfium
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from templateleak_core.datasets.formats.pdf_fields import PDFIUM_LOCK

_PIXELS_PER_POINT = 130 / 72
_BLACK, _PAPER, _NOISE = 20, 243, 3
"""Grey levels, out of 255."""


def scan_first_page(document: bytes, turn: int, seed: int) -> bytes:
    """Return a PDF that holds one picture. `turn` is in degrees, and is a multiple of 90."""
    picture = _degraded(_render(document), seed).rotate(turn, expand=True)
    jpeg, file = BytesIO(), BytesIO()
    picture.save(jpeg, "JPEG", quality=70)
    width, height = (round(side / _PIXELS_PER_POINT) for side in picture.size)
    canvas = Canvas(file, pagesize=(width, height), invariant=True)
    canvas.setTitle("Scan (synthetic)")
    canvas.drawImage(ImageReader(jpeg), 0, 0, width, height)
    canvas.save()
    return file.getvalue()


def _render(document: bytes) -> Image.Image:
    with (
        PDFIUM_LOCK,
        pdfium.PdfDocument(document) as pdf,
        closing(pdf[0].render(_PIXELS_PER_POINT, draw_annots=False)) as bitmap,
    ):
        picture: Image.Image = bitmap.to_pil().convert("L")
        return picture


def _degraded(picture: Image.Image, seed: int) -> Image.Image:
    """Tilt and shift the page, and give it grey paper and noise."""
    rng = Random(seed)
    tilt = rng.choice((-1, 1)) * rng.uniform(0.6, 1.6)
    shift = rng.randint(-16, 16), rng.randint(-14, 14)
    askew = picture.rotate(tilt, Image.Resampling.BICUBIC, translate=shift, fillcolor=255)
    greys = _BLACK + np.asarray(askew) / 255 * (_PAPER - _BLACK)
    greys += np.random.default_rng(seed).normal(0, _NOISE, greys.shape)
    return Image.fromarray(greys.clip(0, 255).astype(np.uint8))
