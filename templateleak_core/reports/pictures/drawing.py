"""Draw a page as SVG: its picture, with layers of boxes on top."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from PIL import Image

from templateleak_core._runtime.arrays import Floats, Ints, Reals, take_rows
from templateleak_core._runtime.cache import Memory
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.reports.palette import translucent

THUMBNAIL, MEDIUM, LARGE = 440, 800, 1400
"""A picture's long side, in pixels."""
_SIDE = 1000
_MAX_BOXES = 5000
_PICTURES: Memory[str] = Memory(300)


@dataclass(frozen=True)
class Pen:
    """How boxes are drawn. A filled and an outlined box both show when they coincide."""

    colour: str
    style: str = "filled"
    """filled, outlined or dashed."""
    highlight: str | None = None

    @property
    def attributes(self) -> str:
        filled = self.style == "filled"
        fill = translucent(self.colour, 0.36) if filled else "none"
        if self.highlight:
            fill = translucent(self.highlight, 0.6)
        dashes = ' stroke-dasharray="3 2"' if self.style == "dashed" else ""
        width = 0.6 if filled and not self.highlight else 1.4
        return f'fill="{fill}" stroke="{self.colour}" stroke-width="{width}"{dashes}'


def sheet(dataset: Dataset, page: int, description: str, layers: Sequence[str]) -> str:
    width, height = dataset.page_sizes[page]
    return paper(width / height, description, layers)


def paper(ratio: float, description: str, layers: Sequence[str]) -> str:
    """Layers are drawn on a square, which is stretched to this ratio of width to height."""
    return (
        f'<svg class="sheet" role="img" aria-label="{escape(description)}" '
        f'viewBox="0 0 {_SIDE} {_SIDE}" preserveAspectRatio="none" '
        f'style="--shape:{np.clip(ratio, 0.25, 4):.4f};aspect-ratio:var(--shape)">'
        f"{''.join(layers)}</svg>"
    )


def shape(dataset: Dataset, page: int) -> str:
    width, height = dataset.page_sizes[page]
    return f"{np.clip(width / height, 0.25, 4):.4f}"


def matrix(transform: Floats | None) -> str:
    """A map between fractions of two pages, as SVG and CSS write it."""
    (a, b, c), (d, e, f), _ = np.eye(3) if transform is None else transform
    return f"matrix({a:.5f},{d:.5f},{b:.5f},{e:.5f},{c * _SIDE:.2f},{f * _SIDE:.2f})"


def moved(transform: Floats | None, layers: Sequence[str]) -> str:
    drawn = "".join(layers)
    return drawn if transform is None else f'<g transform="{matrix(transform)}">{drawn}</g>'


def picture(dataset: Dataset, page: int, size: int, look: str = "") -> str:
    """The page's image as a layer, or nothing if it has none. `look` is a CSS class."""
    key = dataset.fingerprint, page, size
    return image_layer(_PICTURES.get(key, lambda: encoded(dataset.page_image(page, size))), look)


def image_layer(data: str, look: str = "") -> str:
    return data and (
        f'<image class="{look}" width="{_SIDE}" height="{_SIDE}" preserveAspectRatio="none" '
        f'href="data:image/jpeg;base64,{data}"/>'
    )


def wording(dataset: Dataset, page: int) -> str:
    """The boxes' text, each stretched to its box: a stand-in for a missing image."""
    if dataset.boxes.texts is None:
        return ""
    texts = dataset.boxes.texts[dataset.boxes.rows(page)][:_MAX_BOXES].to_pylist()
    return "".join(
        f'<text x="{x:.1f}" y="{y + 0.78 * h:.1f}" font-size="{0.85 * h:.1f}" textLength="{w:.1f}" '
        f'lengthAdjust="spacingAndGlyphs">{escape(text)}</text>'
        for (x, y, w, h), text in zip(dataset.page_boxes(page) * _SIDE, texts, strict=False)
        if text
    )


def boxes(fractions: Floats, pen: Pen, look: str = "") -> str:
    """A layer of boxes, given in fractions of the page. Coinciding ones are drawn once."""
    distinct = np.unique((fractions * _SIDE).round(1), axis=0)
    shown = distinct[:: len(distinct) // _MAX_BOXES + 1].tolist()
    path = "".join(f"M{x:g} {y:g}h{w:g}v{h:g}h{-w:g}z" for x, y, w, h in shown)
    return path and f'<path class="{pen.style} {look}" d="{path}" {pen.attributes}/>'


def marker(corners: Reals, colour: str, look: str = "") -> str:
    """A layer of highlighted words, given by their corners in fractions of the page."""
    edges = (corners[:_MAX_BOXES] * _SIDE).round(1).tolist()
    path = "".join(
        f"M{left:g} {top:g}H{right:g}V{bottom:g}H{left:g}z" for left, top, right, bottom in edges
    )
    return path and f'<path class="{look}" d="{path}" fill="{translucent(colour, 0.36)}"/>'


def boxes_of(dataset: Dataset, pages: Ints) -> Floats:
    """All these pages' boxes, in fractions of their own page."""
    offsets, rows = take_rows(dataset.boxes.offsets, pages)
    sizes = np.repeat(dataset.page_sizes[pages], np.diff(offsets), axis=0)
    return dataset.boxes.xywh[rows] / np.tile(sizes, 2)


def grid(bins: int, centres: Floats, colour: str) -> str:
    """A layer of B × B bins, with those that hold a box's centre filled, and the centres marked."""
    steps = np.arange(1, bins) * _SIDE / bins
    lines = "".join(f"M{step:.1f} 0V{_SIDE}M0 {step:.1f}H{_SIDE}" for step in steps)
    corners = np.clip(np.floor(centres * bins + 1e-9), 0, bins - 1) / bins
    cells = boxes(np.hstack([corners, np.full_like(corners, 1 / bins)]), Pen(colour))
    dots = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in centres[:_MAX_BOXES] * _SIDE)
    return (
        f'<path d="{lines}" stroke="#1B243055" stroke-width="0.5"/>{cells}'
        f'<path d="{dots}" stroke="{colour}" stroke-width="4" stroke-linecap="round"/>'
    )


def key(pen: Pen, label: str) -> str:
    """A legend entry."""
    swatch = f'<svg viewBox="0 0 15 10"><path d="M0 0h15v10h-15z" {pen.attributes}/></svg>'
    return f'<span class="key">{swatch}{escape(label)}</span>'


def encoded(image: Image.Image | None) -> str:
    if image is None:
        return ""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()
