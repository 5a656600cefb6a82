"""Open page images. A missing or damaged image is never an error: images are optional."""

import re
import warnings
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageOps

from templateleak_core.datasets import hub
from templateleak_core.datasets.page_source import PageReader, PageSource

_FAILURES = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_RASTER_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "JPEG2000", "PPM", "AVIF")
_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|tiff?|webp|bmp|gif|jp2|ppm|avif)$", re.IGNORECASE)


def is_image(name: str) -> bool:
    return _SUFFIX.search(name[-5:]) is not None


def is_tiff(name: str) -> bool:
    return name.lower().endswith((".tif", ".tiff"))


def without_image_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)


def open_image(source: Path | BinaryIO, size: int, wide: bool | None = None) -> Image.Image | None:
    """Return an upright RGB picture on white, at most `size` pixels on its long side, or None.

    `wide` says whether the annotations give the page as wider than high. Some labelling tools
    ignore EXIF rotation: if only the unrotated picture agrees with `wide`, it is left unrotated.
    """
    try:
        with _opened(source) as image:
            image.draft("RGB", (size, size))
            ignore_exif = _is_exif_rotated(image) and image.width != image.height
            ignore_exif = ignore_exif and wide == (image.width > image.height)
            upright = image.copy() if ignore_exif else ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):
                upright = upright.convert("I").point(lambda value: value / 257)
            if upright.has_transparency_data:
                paper = Image.new("RGBA", upright.size, "white")
                upright = Image.alpha_composite(paper, upright.convert("RGBA"))
            upright = upright.convert("RGB")
    except _FAILURES:
        return None
    upright.thumbnail((size, size))
    return upright


def image_size(source: Path | BinaryIO) -> tuple[int, int] | None:
    """Return the width and height as displayed, reading only the header."""
    try:
        with _opened(source) as image:
            return (image.height, image.width) if _is_exif_rotated(image) else image.size
    except _FAILURES:
        return None


def has_several_pages(path: Path) -> bool:
    try:
        with _opened(path) as image:
            return bool(getattr(image, "is_animated", False))
    except _FAILURES:
        return False


def image_path(root: Path, image: str | None, *, fetch: bool = True) -> Path | None:
    """Return an image's path on disk, or None if it is missing or a link leads out of `root`.

    With `fetch`, an image that a Hugging Face mirror does not hold yet is downloaded.
    """
    try:
        path = (root / image).resolve() if image else None
        if image and path and path.is_relative_to(root):
            return path if path.is_file() else hub.image_file(root, image) if fetch else None
    except (OSError, ValueError, RuntimeError):
        pass
    return None


def open_image_file(page: PageSource, size: int) -> Image.Image | None:
    """Return the picture of a page whose image is a separate file."""
    path = image_path(page.image_root, page.image)
    return open_image(path, size, page.wide) if path else None


IMAGE_FILES = PageReader(open_image_file)
"""Opens pages whose pictures are ordinary image files, as most formats have."""


def _opened(source: Path | BinaryIO) -> Image.Image:
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    return Image.open(source, formats=_RASTER_FORMATS)


def _is_exif_rotated(image: Image.Image) -> bool:
    # Asking a PNG that has no EXIF chunk up front would decode all of it.
    has_exif = image.format != "PNG" or "exif" in image.info
    return has_exif and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
