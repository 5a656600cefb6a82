"""What an OCR engine has read from a page. `ocr_json` and `ocr_markup` parse each kind.

Such a file usually lies beside its page, and `loading.ocr_files` then gives that page its words.
This format is for the files that have no page: each of their pages is only its words.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.folders import by_folder, peek, short_names, suffix
from templateleak_core.datasets.files.markup import read_markup, read_xml
from templateleak_core.datasets.files.text import PAGE_FILE_BYTES, read_json
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import ocr_json
from templateleak_core.datasets.formats.base import Format, Reading, Signature, Sizing
from templateleak_core.datasets.formats.builder import Builder, read_each
from templateleak_core.datasets.formats.ocr_json import OcrPage
from templateleak_core.datasets.formats.ocr_markup import ALTO, HOCR, alto_pages, hocr_pages

_SUFFIXES = (".json", ".xml", ".alto", ".hocr", ".html", ".htm", ".xhtml")
_MARKS = re.compile(
    r"(?i)([._ -]+(ocr|hocr|alto|textract|docai|documentai|azure|layout|response|results?|output))*"
    r"\.\w+$"
)


def is_named_as_ocr(file: str) -> bool:
    return file.lower().endswith((".hocr", ".alto", ".ocr.json"))


def page_name(file: str) -> str:
    """Return the name of the page that an OCR file is named after: `a.pdf` for `a.pdf.ocr.json`."""
    name = posixpath.basename(file)
    return _MARKS.sub("", name) or name


def read_pages(path: Path, file: str) -> list[OcrPage]:
    if suffix(file) == ".json":
        pages = ocr_json.pages_in(read_json(path, file, PAGE_FILE_BYTES))
    elif ALTO.search(peek(path)):
        pages = alto_pages(read_xml(path, file, PAGE_FILE_BYTES))
    else:
        text = read_markup(path, file, PAGE_FILE_BYTES)
        # The parser mends HTML, so it would read a file that is cut short as a shorter page.
        if "<body" in text and "</body>" not in text:
            raise InputError(f"{file}: is cut short.")
        pages = hocr_pages(text) if text.strip() else None
    if not pages:
        raise InputError(f"{file}: has no page of words in it.")
    return pages


def read(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    names = dict(zip(files, short_names(files), strict=True))
    for folder, group in by_folder(files).items():
        builder, words, side_files = Builder(folder, Sizing.FRACTIONS), {}, dict[str, int]()
        for file, pages in read_each(root, group, read_pages, findings):
            name, several = posixpath.splitext(names[file])[0], len(pages) > 1
            for number, found in enumerate(pages, 1):
                page = builder.page(
                    f"{name}#{number}" if several else name,
                    found.size,
                    document=name if several else None,
                )
                words[page] = found.words
                side_files.setdefault(file, page)
        reading = builder.reading()
        reading.page_words, reading.side_files, reading.documents_are_ids = words, side_files, False
        yield reading


def _fits(text: str) -> object:
    if text.lstrip().startswith(("{", "[")):
        return ocr_json.FITS(text)
    return HOCR.search(text) or ALTO.search(text)


FORMAT = Format("ocr", "OCR output", None, read, signature=Signature(_SUFFIXES, _fits))
