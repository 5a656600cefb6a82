"""Open a page's picture, wherever it is kept: in an image file, a PDF, a shard or a JSON file.

The kind of file decides how, and not the data set's format, so formats can be mixed.
"""

import base64
import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from PIL import Image

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.folders import peek, suffix
from templateleak_core.datasets.files.images import open_image, open_image_file
from templateleak_core.datasets.files.text import as_object, read_json
from templateleak_core.datasets.page_source import Opener, PageSource, Unreadable

SHARD_SUFFIXES = (".parquet", ".arrow")


def openers(pages: Iterable[PageSource], size: int) -> Iterator[Opener]:
    """Yield a call for each page that gives its picture, at most `size` pixels on its long side.

    A file's pages must be together and in its order, since a shard is read in one pass.
    """
    for file, file_pages in groupby(pages, lambda page: page.file):
        if suffix(file) in SHARD_SUFFIXES:
            yield from _shard_openers(list(file_pages), size)
        else:
            yield from (partial(_open, page, size) for page in file_pages)


def open_page(page: PageSource, size: int) -> Image.Image | None:
    """Return one page's picture, or None if it has none that can be read."""
    return picture_or_none(next(openers([page], size)))


def picture_or_none(opener: Opener) -> Image.Image | None:
    try:
        return opener()
    except Unreadable:
        return None


def _open(page: PageSource, size: int) -> Image.Image:
    if page.is_pdf:
        return _render(page, size)
    if page.image is None and (data := _labelme_picture(page)):
        return open_image(io.BytesIO(data), size, page.wide)
    return open_image_file(page, size)


def _render(page: PageSource, size: int) -> Image.Image:
    """Draw a PDF's page without its form fields, as CommonForms does."""
    import pypdfium2 as pdfium

    from templateleak_core.datasets.files.pdf_fields import PDFIUM_LOCK

    try:
        with PDFIUM_LOCK, pdfium.PdfDocument(page.root / page.file) as document:
            pdf_page = document[page.position]
            scale = size / max(pdf_page.get_size())
            bitmap = pdf_page.render(scale, may_draw_forms=False, draw_annots=False)
            picture: Image.Image = bitmap.to_pil().convert("RGB")
            bitmap.close()  # Left to the garbage collector, this would run outside the lock.
            return picture
    except (OSError, ValueError, pdfium.PdfiumError) as error:
        raise Unreadable("could not be drawn from the PDF") from error


def _shard_openers(pages: list[PageSource], size: int) -> Iterator[Opener]:
    from templateleak_core.datasets.files.shards import image_bytes

    contents = image_bytes(pages[0].root, pages[0].file, [page.position for page in pages])
    for page, data in zip(pages, contents, strict=True):
        yield partial(_open_cell, page, data, size)


def _open_cell(page: PageSource, data: bytes | Unreadable | None, size: int) -> Image.Image:
    if isinstance(data, Unreadable):
        raise data
    if data:
        return open_image(io.BytesIO(data), size, page.wide, page.frame)
    return open_image_file(page, size)


def _labelme_picture(page: PageSource) -> bytes | None:
    """Return the picture that a LabelMe file holds, or None for any other file."""
    path = page.root / page.file
    if suffix(page.file) != ".json" or not any(k in peek(path) for k in ('"shapes"', "imageData")):
        return None
    try:
        return base64.b64decode(as_object(read_json(path, page.file)).get("imageData") or "")
    except (InputError, TypeError, ValueError) as error:
        raise Unreadable("is damaged") from error
