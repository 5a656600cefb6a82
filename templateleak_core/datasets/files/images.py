"""Open and measure page images. One that cannot be read raises `Unreadable`, with the cause."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageOps, ImageSequence

from templateleak_core.datasets import hub
from templateleak_core.datasets.page_source import NOT_FETCHED, PageSource, Unreadable

MAX_FRAMES = 2_000
"""The most pages in a TIFF. Reaching a page takes time in proportion to its number."""
_RASTER_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "JPEG2000", "PPM", "AVIF", "HEIF")
_SUFFIX = re.compile(
    r"\.(png|jpe?g|jpe|jfif|tiff?|webp|bmp|gif|jp2|p[pgb]m|avif|hei[cf]|hif)$", re.IGNORECASE
)
_PREVIEW_OR_MASK = 0b101
"""The bits of a TIFF's NewSubfileType that mark a frame as something other than a page."""
_LEAST_STRETCH = 1.5


def is_image(name: str) -> bool:
    return _SUFFIX.search(name[-5:]) is not None


def is_tiff(name: str) -> bool:
    return name[-5:].lower().endswith((".tif", ".tiff"))


def without_image_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)


def open_image(
    source: Path | BinaryIO, size: int, wide: bool | None = None, frame: int = 0
) -> Image.Image:
    """Return an upright RGB picture on white, at most `size` pixels on its long side.

    `wide` says whether the annotations give the page as wider than high. Some labelling tools
    ignore EXIF rotation: if only the unrotated picture agrees with `wide`, it is left unrotated.
    """
    with _opened(source) as image:
        if frame:
            image.seek(frame)
        image.draft("RGB", (size, size))
        stretch = _pixel_height(image)
        ignore_exif = _is_exif_rotated(image) and image.width != image.height
        ignore_exif = ignore_exif and wide == (image.width > image.height)
        upright = image.copy() if ignore_exif else ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):
            upright = upright.convert("I").point(lambda value: value / 257)
        if upright.has_transparency_data:
            paper = Image.new("RGBA", upright.size, "white")
            upright = Image.alpha_composite(paper, upright.convert("RGBA"))
        upright = upright.convert("RGB")
    if stretch != 1:
        upright = upright.resize((upright.width, round(upright.height * stretch)))
    upright.thumbnail((size, size))
    return upright


def open_image_file(page: PageSource, size: int) -> Image.Image:
    """Return the picture of a page whose image is a separate file."""
    if path := image_path(page.image_root, page.image):
        return open_image(path, size, page.wide, page.frame)
    remote = page.image and hub.Repository.mirrored_in(page.image_root)
    raise Unreadable(NOT_FETCHED if remote else "is missing")


def frame_sizes(source: Path | BinaryIO) -> dict[int, tuple[int, int]]:
    """Return each page's width and height as displayed, by frame. Only headers are read."""
    with _opened(source) as image:
        sizes = {}
        for frame, page in enumerate(ImageSequence.Iterator(image)):
            if frame >= MAX_FRAMES:
                raise Unreadable(f"has over {MAX_FRAMES:,} pages")
            if not (frame and page.getexif().get(254, 0) & _PREVIEW_OR_MASK):
                sizes[frame] = (page.height, page.width) if _is_exif_rotated(page) else page.size
            if image.format != "TIFF":  # Another format's frames are an animation, or a depth map.
                break
        return sizes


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


@contextmanager
def _opened(source: Path | BinaryIO) -> Iterator[Image.Image]:
    _register_heif()
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # These name no file.
    try:
        with Image.open(source, formats=_RASTER_FORMATS) as image:
            yield image
    except Unreadable:
        raise
    except Image.DecompressionBombError as error:
        raise Unreadable(f"has over {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels") from error
    except Exception as error:  # Pillow's decoders meet damage with almost any exception.
        cause = getattr(error, "strerror", None)
        raise Unreadable(f"cannot be read ({cause})" if cause else "is damaged") from error


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


def _pixel_height(image: Image.Image) -> float:
    """Return a pixel's height over its width, which is about 2 in a fax of normal resolution."""
    across, down = image.info.get("dpi", (1, 1)) if image.format == "TIFF" else (1, 1)
    ratio = float(across) / (float(down) or 1)
    return ratio if _LEAST_STRETCH < ratio < 3 else 1


def _is_exif_rotated(image: Image.Image) -> bool:
    # Asking a PNG that has no EXIF chunk up front would decode all of it.
    has_exif = image.format != "PNG" or "exif" in image.info
    return has_exif and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
