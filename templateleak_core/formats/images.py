"""Find and open page images. A missing or damaged image is never an error: images are optional."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from PIL import ExifTags, Image, ImageOps

from templateleak_core.formats.base import PageSource
from templateleak_core.formats.split_names import split_in

_FAILURES = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_RASTER_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "JPEG2000", "PPM", "AVIF")


def open_image(source: Path | BinaryIO, size: int) -> Image.Image | None:
    """An upright RGB picture on white, at most `size` pixels on its long side."""
    try:
        with Image.open(source, formats=_RASTER_FORMATS) as image:
            image.draft("RGB", (size, size))
            upright = ImageOps.exif_transpose(image)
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


def image_size(path: Path) -> tuple[int, int] | None:
    """Width and height as displayed, from the header alone."""
    try:
        with Image.open(path, formats=_RASTER_FORMATS) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            return (image.height, image.width) if turned else image.size
    except _FAILURES:
        return None


def find_image(page: PageSource) -> Path | None:
    """Look for a page's image beside its annotations, then in the usual image folders.

    A name never leads outside the data set's folder, whether by `..`, an absolute path or a link.
    """
    names = dict.fromkeys([page.name, PurePosixPath(page.name).name])
    for folder in _image_folders(page):
        for name in names:
            try:
                path = (folder / name).resolve()
                if path.is_relative_to(page.root) and path.is_file():
                    return path
            except (OSError, ValueError, RuntimeError):
                continue
    return None


def image_beside(page: PageSource, size: int) -> Image.Image | None:
    """The picture of a page whose image is a file of its own."""
    path = find_image(page)
    return open_image(path, size) if path else None


def _image_folders(page: PageSource) -> Iterator[Path]:
    file = page.root / page.file
    bases = [base for base in (file.parent, file.parent.parent) if base.is_relative_to(page.root)]
    split = split_in(file.stem)
    # Folders of the page's own split come first, since names may restart in each split.
    for base in bases if split else []:
        for parent in (base, base / "images"):
            for child in _subfolders(parent):
                if split_in(child.name) == split:
                    yield from (child, child / "images")
    for base in dict.fromkeys([*bases, page.root]):
        yield from (base, base / "images", base / "data", base / "img", base / "PNG")


def _subfolders(folder: Path) -> list[Path]:
    # Image folders can hold half a million files, so known names are tried instead of listing.
    stems = ("train", "training", "val", "valid", "validation", "dev", "test", "testing")
    names = [stem + year for stem in stems for year in ("", "2014", "2017")]
    found = [folder / name for name in names if (folder / name).is_dir()]
    if found or folder.name == "images":
        return found
    try:
        return sorted(child for child in folder.iterdir() if not child.suffix and child.is_dir())
    except OSError:
        return []
