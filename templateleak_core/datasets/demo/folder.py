"""The demo on disk."""

import csv
from contextlib import closing
from io import BytesIO
from pathlib import Path
from random import Random

import numpy as np
import pypdfium2 as pdfium
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from templateleak_core._runtime.files import build_once
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core._runtime.workspace import home
from templateleak_core.datasets.formats.pdf_fields import PDFIUM_LOCK

# MERGED: Imitate an office scanner: a PDF's first page becomes a grey, tilted picture with no
# MERGED: text.

_PIXELS_PER_POINT = 130 / 72
_BLACK, _PAPER, _GRAIN = 20, 243, 3
"""Grey levels, out of 255."""


def scan_first_page(document: bytes, turn: int, seed: int) -> bytes:
    """A PDF of one picture. `turn` is in degrees, and is a multiple of 90."""
    picture = _worn(_render(document), seed).rotate(turn, expand=True)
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


def _worn(picture: Image.Image, seed: int) -> Image.Image:
    """The page as if it lay askew on the glass, on paper that is not quite white."""
    rng = Random(seed)
    tilt = rng.choice((-1, 1)) * rng.uniform(0.6, 1.6)
    shift = rng.randint(-16, 16), rng.randint(-14, 14)
    askew = picture.rotate(tilt, Image.Resampling.BICUBIC, translate=shift, fillcolor=255)
    greys = _BLACK + np.asarray(askew) / 255 * (_PAPER - _BLACK)
    greys += np.random.default_rng(seed).normal(0, _GRAIN, greys.shape)
    return Image.fromarray(greys.clip(0, 255).astype(np.uint8))


VERSION = 2
"""Names the demo's folder. Raise it whenever the demo would be drawn differently.

Older folders are left where they are, since saved work may refer to their pages.
"""


def demo_path() -> Path:
    """Where the demo is, or will be."""
    return home() / "demo" / f"synthetic-forms-{VERSION}"


def is_demo(folder: Path) -> bool:
    return folder == demo_path().resolve()


def ensure_demo(progress: Progress = silent) -> Path:
    """The demo's folder, which is generated if it is not there."""
    return build_once(demo_path(), lambda folder: write_demo(folder, progress))


def write_demo(folder: Path, progress: Progress = silent) -> None:
    """Write a folder of PDFs per split, and `templates.csv` with each page's true template."""
    from templateleak_core.datasets.demo.draw import draw_document
    from templateleak_core.datasets.demo.plan import plan_documents

    documents = plan_documents()
    for done, document in enumerate(documents):
        progress("Drawing the demo's forms", done / len(documents))
        (folder / document.split).mkdir(parents=True, exist_ok=True)
        pdf = draw_document(document)
        if document.scan_turn is not None:
            pdf = scan_first_page(pdf, document.scan_turn, document.number)
        (folder / document.split / document.name).write_bytes(pdf)
    with (folder / "templates.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["page", "template"])
        writer.writerows(
            (f"{document.name}#{number}", page.template)
            for document in documents
            for number, page in enumerate(document.pages_in_file, 1)
            if page.template
        )
    (folder / "README.txt").write_text(
        "Synthetic forms made by TemplateLeak, with a leak planted between train and test.\n"
        "templates.csv gives the true template of each page that is not blank.\n"
    )
