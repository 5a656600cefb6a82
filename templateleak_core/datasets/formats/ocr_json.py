"""Take the words out of the JSON of Textract, Google Document AI, Azure and docTR."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from templateleak_core.datasets.files.text import as_list, as_number, as_object, as_text
from templateleak_core.datasets.formats.base import holding
from templateleak_core.datasets.formats.builder import (
    Box,
    Word,
    around_points,
    to_corners,
    word_list,
)

FITS = holding(
    '"BlockType"',
    *('"textAnchor"', '"text_anchor"', '"mimeType" "text"', '"shardInfo"'),
    *('"analyzeResult"', '"readResults"', '"apiVersion" "modelId"', '"api_version" "model_id"'),
    '"page_idx" "blocks"',
)
Json = dict[str, Any]


class OcrPage(NamedTuple):
    number: int | None
    """The page's number in its document, from 1, if the file says."""
    size: tuple[object, object]
    words: pa.Array
    """As `builder.word_list` makes them."""
    continues: bool = False
    """Whether these are further words of a page that another file began."""


def pages_in(content: Any) -> list[OcrPage] | None:
    """Return the pages of a parsed file, or None if it is none of these services' output."""
    responses = list(map(as_object, content if isinstance(content, list) else [content]))
    if any("Blocks" in response for response in responses):  # A long job has several responses.
        return _textract([as_object(b) for r in responses for b in as_list(r.get("Blocks"))])
    top = as_object(content)
    result = as_object(top.get("analyzeResult") or top.get("document") or top)
    pages = _objects(result, "pages") or _objects(result, "readResults")
    if any("blocks" in page and "page_idx" in page for page in pages):
        return list(map(_doctr, pages))
    if any("tokens" in page or "layout" in page for page in pages):
        return [_document_ai(page, str(result.get("text") or "")) for page in pages]
    return list(map(_azure, pages)) or None


def scaled(corners: Box, width: object, height: object) -> Box:
    """Convert corners to fractions of a page of this size. They are NaN if it has none."""
    left, top, right, bottom = corners
    across, down = (side if side > 0 else float("nan") for side in map(as_number, (width, height)))
    return left / across, top / down, right / across, bottom / down


def _textract(blocks: list[Json]) -> list[OcrPage]:
    pages, begun, current = defaultdict[int, list[Word]](list), set(), 0
    for block in blocks:
        if (kind := block.get("BlockType")) == "PAGE":
            pages.setdefault(current := _number(block.get("Page")) or current + 1, [])
            begun.add(current)
        elif kind == "WORD":
            box = as_object(as_object(block.get("Geometry")).get("BoundingBox"))
            xywh = [as_number(box.get(key)) for key in ("Left", "Top", "Width", "Height")]
            word = as_text(block.get("Text")) or "", to_corners(xywh)
            pages[_number(block.get("Page")) or current or 1].append(word)
    return [
        OcrPage(number, (None, None), word_list(words), number not in begun)
        for number, words in pages.items()
    ]


def _document_ai(page: Json, text: str) -> OcrPage:
    """Read a page whose tokens point into the file's `text`. Keys may be in either of two cases."""
    dimension = as_object(page.get("dimension"))
    size = dimension.get("width"), dimension.get("height")

    def words() -> Iterator[Word]:
        for token in _objects(page, "tokens"):
            layout = as_object(token.get("layout"))
            anchor = as_object(_either(layout, "textAnchor", "text_anchor"))
            spans = map(as_object, as_list(_either(anchor, "textSegments", "text_segments")))
            pieces = [text[_index(span, "start") : _index(span, "end")] for span in spans]
            outline = as_object(_either(layout, "boundingPoly", "bounding_poly"))
            if points := _either(outline, "normalizedVertices", "normalized_vertices"):
                corners = to_corners(around_points(points))
            else:
                corners = scaled(to_corners(around_points(outline.get("vertices"))), *size)
            yield as_text("".join(pieces)) or "", corners

    return OcrPage(_number(_either(page, "pageNumber", "page_number")), size, word_list(words()))


def _index(span: Json, end: str) -> int:
    return _number(_either(span, f"{end}Index", f"{end}_index")) or 0


def _azure(page: Json) -> OcrPage:
    """Read a page of any version: 2 has its words in lines, and 3 renamed their keys."""
    size = page.get("width"), page.get("height")
    entries = _objects(page, "words") or [
        word for line in _objects(page, "lines") for word in _objects(line, "words")
    ]
    words = (
        (
            as_text(_either(word, "content", "text")) or "",
            scaled(to_corners(around_points(_either(word, "polygon", "boundingBox"))), *size),
        )
        for word in entries
    )
    return OcrPage(
        _number(_either(page, "pageNumber", "page_number", "page")), size, word_list(words)
    )


def _doctr(page: Json) -> OcrPage:
    """Read a page as docTR exports it, which is DocILE's OCR."""
    lines = (line for block in _objects(page, "blocks") for line in _objects(block, "lines"))
    words = (
        (as_text(word.get("value")) or "", to_corners(around_points(word.get("geometry"))))
        for line in lines
        for word in _objects(line, "words")
    )
    height, width, *_ = *as_list(page.get("dimensions")), None, None
    return OcrPage(None, (width, height), word_list(words))


def _objects(parent: Json, key: str) -> list[Json]:
    return list(map(as_object, as_list(parent.get(key))))


def _either(parent: Json, *keys: str) -> Any:
    return next((parent[key] for key in keys if parent.get(key)), None)


def _number(value: object) -> int | None:
    number = as_number(value)
    return int(number) if 0 < number < 2**31 else None
