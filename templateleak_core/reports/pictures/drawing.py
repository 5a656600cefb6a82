"""Draw a page as SVG: its picture, with layers of boxes on top.

A layer is a string of SVG elements, or "" if there is nothing to draw. Positions are given in
fractions of the page, and `css` is a class of assets/pictures.css.
"""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from PIL import Image

from templateleak_core._runtime.arrays import Floats, Ints, Reals, take_rows
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.reports.palette import split_colour, translucent

THUMBNAIL, MEDIUM, LARGE = 440, 800, 1400
"""A picture's long side, in pixels."""
_SIDE = 1000
"""Layers are drawn on a square of this side, which is then stretched to the page's shape."""
_MAX_BOXES = 5000
_PICTURES: MemoryCache[str] = MemoryCache(300)


@dataclass(frozen=True)
class Pen:
    """How boxes are drawn. A filled and an outlined box both show when they coincide."""

    colour: str
    style: str = "filled"
    """filled, outlined or dashed."""
    highlight: str | None = None
    """A colour that fills the box whatever its style."""

    @property
    def attributes(self) -> str:
        filled = self.style == "filled"
        fill = translucent(self.colour, 0.36) if filled else "none"
        if self.highlight:
            fill = translucent(self.highlight, 0.6)
        dashes = ' stroke-dasharray="3 2"' if self.style == "dashed" else ""
        width = 0.6 if filled and not self.highlight else 1.4
        return f'fill="{fill}" stroke="{self.colour}" stroke-width="{width}"{dashes}'


def split_pen(dataset: Dataset, split: str, style: str = "filled") -> Pen:
    return Pen(split_colour(split, dataset.splits), style)


def aspect_ratio(width: float, height: float) -> str:
    return f"{np.clip(width / height, 0.25, 4):.4f}"


def page_svg(dataset: Dataset, page: int, description: str, layers: Sequence[str]) -> str:
    return svg(aspect_ratio(*dataset.page_sizes[page]), description, layers)


def svg(ratio: str, description: str, layers: Sequence[str]) -> str:
    """Stack the layers, first at the bottom. `description` is for screen readers."""
    return (
        f'<svg class="sheet" role="img" aria-label="{escape(description)}" '
        f'viewBox="0 0 {_SIDE} {_SIDE}" preserveAspectRatio="none" '
        f'style="--shape:{ratio};aspect-ratio:var(--shape)">'
        f"{''.join(layers)}</svg>"
    )


def matrix(transform: Floats | None) -> str:
    """Format a 3 × 3 map between fractions of two pages for SVG and CSS. None is the identity."""
    (a, b, c), (d, e, f), _ = np.eye(3) if transform is None else transform
    return f"matrix({a:.5f},{d:.5f},{b:.5f},{e:.5f},{c * _SIDE:.2f},{f * _SIDE:.2f})"


def transformed(transform: Floats | None, layers: Sequence[str]) -> str:
    drawn = "".join(layers)
    return drawn if transform is None else f'<g transform="{matrix(transform)}">{drawn}</g>'


def picture(dataset: Dataset, page: int, size: int, css: str = "") -> str:
    """Return the page's image as a layer, `size` pixels on its long side, or "" if it has none."""

    def encode() -> str:
        if (image := dataset.page_image(page, size)) is None:
            raise LookupError  # So that it is not cached, and is tried again next time.
        return jpeg_base64(image)

    try:
        return image_layer(_PICTURES.get((dataset.fingerprint, page, size), encode), css)
    except LookupError:
        return ""


def picture_or_text(dataset: Dataset, page: int, size: int, css: str = "") -> str:
    return picture(dataset, page, size, css) or box_text(dataset, page)


def image_layer(data: str, css: str = "") -> str:
    return data and (
        f'<image class="{css}" width="{_SIDE}" height="{_SIDE}" preserveAspectRatio="none" '
        f'href="data:image/jpeg;base64,{data}"/>'
    )


def box_text(dataset: Dataset, page: int) -> str:
    """Return a layer of each box's text, stretched to fit it: a stand-in for a missing image."""
    if dataset.boxes.texts is None:
        return ""
    texts = dataset.boxes.texts[dataset.boxes.rows(page)][:_MAX_BOXES].to_pylist()
    return "".join(
        f'<text x="{x:.1f}" y="{y + 0.78 * h:.1f}" font-size="{0.85 * h:.1f}" textLength="{w:.1f}" '
        f'lengthAdjust="spacingAndGlyphs">{escape(text)}</text>'
        for (x, y, w, h), text in zip(dataset.page_boxes(page) * _SIDE, texts, strict=False)
        if text
    )


def boxes(fractions: Floats, pen: Pen, css: str = "") -> str:
    """Return a layer of (x, y, width, height) boxes. Identical ones are drawn once."""
    distinct = np.unique((fractions * _SIDE).round(1), axis=0)
    shown = distinct[:: len(distinct) // _MAX_BOXES + 1].tolist()
    path = "".join(f"M{x:g} {y:g}h{w:g}v{h:g}h{-w:g}z" for x, y, w, h in shown)
    return path and f'<path class="{pen.style} {css}" d="{path}" {pen.attributes}/>'


def word_marks(corners: Reals, colour: str, css: str = "") -> str:
    """Return a layer of highlighted words, each given as (left, top, right, bottom)."""
    edges = (corners[:_MAX_BOXES] * _SIDE).round(1).tolist()
    path = "".join(
        f"M{left:g} {top:g}H{right:g}V{bottom:g}H{left:g}z" for left, top, right, bottom in edges
    )
    return path and f'<path class="{css}" d="{path}" fill="{translucent(colour, 0.36)}"/>'


def boxes_of(dataset: Dataset, pages: Ints) -> Floats:
    """Return the boxes of all these pages, each in fractions of its page."""
    offsets, rows = take_rows(dataset.boxes.offsets, pages)
    sizes = np.repeat(dataset.page_sizes[pages], np.diff(offsets), axis=0)
    return dataset.boxes.xywh[rows] / np.tile(sizes, 2)


def grid(bins: int, centres: Floats, colour: str) -> str:
    """Return a layer of B × B bins. Each box's centre is marked, and its bin is filled."""
    steps = np.arange(1, bins) * _SIDE / bins
    lines = "".join(f"M{step:.1f} 0V{_SIDE}M0 {step:.1f}H{_SIDE}" for step in steps)
    corners = np.clip(np.floor(centres * bins + 1e-9), 0, bins - 1) / bins
    cells = boxes(np.hstack([corners, np.full_like(corners, 1 / bins)]), Pen(colour))
    dots = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in centres[:_MAX_BOXES] * _SIDE)
    return (
        f'<path d="{lines}" stroke="#1B243055" stroke-width="0.5"/>{cells}'
        f'<path d="{dots}" stroke="{colour}" stroke-width="4" stroke-linecap="round"/>'
    )


def legend(entries: Iterable[tuple[Pen, str]]) -> str:
    """Return HTML with a swatch and a label for each pen."""
    keys = "".join(
        f'<span class="key"><svg viewBox="0 0 15 10"><path d="M0 0h15v10h-15z" {pen.attributes}/>'
        f"</svg>{escape(label)}</span>"
        for pen, label in entries
    )
    return f'<span class="keys">{keys}</span>'


def jpeg_base64(image: Image.Image | None) -> str:
    if image is None:
        return ""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()
