"""Take the words out of hOCR and ALTO."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from templateleak_core.datasets.files.text import as_number
from templateleak_core.datasets.formats.builder import NO_BOX, Box, Word, to_corners, word_list
from templateleak_core.datasets.formats.ocr_json import OcrPage, scaled

HOCR, ALTO = re.compile(r"ocr_page\b"), re.compile(r"<(\w+:)?alto[\s>]")
_BBOX = re.compile(r"\bbbox" + r"\s+(-?[\d.]+)" * 4)
_BREAK = re.compile(r"[\r\n]\s*")
_HAS_CLASS = ".//*[contains(concat(' ', normalize-space(@class), ' '), ' {} ')]"


def hocr_pages(text: str) -> list[OcrPage]:
    """Read each page's words, or its lines if the engine gives no words."""
    from lxml import etree  # hOCR is HTML, and need not be well-formed XML.

    tree = etree.fromstring(text.encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True))
    pages = []
    for page in [] if tree is None else tree.xpath(_HAS_CLASS.format("ocr_page")):
        found = (page.xpath(_HAS_CLASS.format(kind)) for kind in ("ocrx_word", "ocr_line"))
        # A word may hold an element for each letter, on a line of its own.
        words = [
            (_BREAK.sub("", "".join(word.itertext())).strip(), _bbox(word.get("title", "")))
            for word in next(filter(None, found), [])
        ]
        pages.append(_page(words, *_bbox(page.get("title", ""))[2:]))
    return pages


def alto_pages(tree: Element) -> list[OcrPage]:
    def words(page: Element) -> Iterator[Word]:
        for word in page.iterfind(".//{*}String"):
            xywh = [as_number(word.get(key)) for key in ("HPOS", "VPOS", "WIDTH", "HEIGHT")]
            yield word.get("CONTENT", "").strip(), to_corners(xywh)

    return [
        _page(list(words(page)), as_number(page.get("WIDTH")), as_number(page.get("HEIGHT")))
        for page in tree.iterfind(".//{*}Page")
    ]


def _page(words: list[Word], width: float, height: float) -> OcrPage:
    if not (width > 0 and height > 0):  # The size is optional, so leave the words a margin.
        width, height = (
            1.05 * max((c[k] for _, c in words if c[k] > 0), default=1) for k in (2, 3)
        )
    fractions = ((text, scaled(corners, width, height)) for text, corners in words)
    return OcrPage(None, (width, height), word_list(fractions))


def _bbox(title: str) -> Box:
    found = _BBOX.search(title)
    return list(map(as_number, found.groups())) if found else NO_BOX
