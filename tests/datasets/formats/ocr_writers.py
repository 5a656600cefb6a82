"""Pages of words, as each OCR engine saves them. A word is `(text, left, top, right, bottom)`."""

from xml.sax.saxutils import escape, quoteattr

from tests.datasets.formats.writers import HEIGHT, WIDTH, dump, fractions


def textract(*pages):
    blocks = []
    for number, words in enumerate(pages, 1):
        blocks.append({"BlockType": "PAGE", "Page": number})
        for text, *corners in words:
            left, top, right, bottom = fractions(corners)
            box = {"Left": left, "Top": top, "Width": right - left, "Height": bottom - top}
            entry = {"Text": text, "Geometry": {"BoundingBox": box}, "Page": number}
            blocks += [{"BlockType": kind} | entry for kind in ("LINE", "WORD")]
    return dump({"DocumentMetadata": {"Pages": len(pages)}, "Blocks": blocks})


def polygon(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def document_ai(*pages, first=1):
    """As the service writes it: indices are strings, and every zero is left out."""
    text, written = "", []
    for number, words in enumerate(pages, first):
        tokens = []
        for word, *corners in words:
            span = {"startIndex": str(len(text))} if text else {}
            text += f"{word} "
            points = polygon(*fractions(corners))
            vertices = [{k: v for k, v in zip("xy", point, strict=True) if v} for point in points]
            anchor = {"textSegments": [span | {"endIndex": str(len(text))}]}
            layout = {"textAnchor": anchor, "boundingPoly": {"normalizedVertices": vertices}}
            tokens.append({"layout": layout})
        size = {"width": WIDTH, "height": HEIGHT, "unit": "pixels"}
        written.append({"pageNumber": number, "dimension": size, "tokens": tokens})
    return dump({"mimeType": "application/pdf", "text": text, "pages": written})


def azure(*pages, version=3):
    """A PDF's places are in inches."""
    written = []
    for number, words in enumerate(pages, 1):
        entries = [(text, [v / 72 for point in polygon(*c) for v in point]) for text, *c in words]
        size = {"width": WIDTH / 72, "height": HEIGHT / 72, "unit": "inch"}
        old = [{"words": [{"text": text, "boundingBox": place} for text, place in entries]}]
        new = [{"content": text, "polygon": place} for text, place in entries]
        keys = (
            {"pageNumber": number, "words": new} if version > 2 else {"page": number, "lines": old}
        )
        written.append(size | keys)
    result = {"pages" if version > 2 else "readResults": written}
    return dump({"status": "succeeded", "analyzeResult": result})


def doctr(*pages):
    written = []
    for number, words in enumerate(pages):
        entries = [
            {"value": text, "geometry": [fractions(corners[:2]), fractions(corners[2:])]}
            for text, *corners in words
        ]
        blocks = [{"lines": [{"words": entries}]}]
        written.append({"page_idx": number, "dimensions": [HEIGHT, WIDTH], "blocks": blocks})
    return dump({"pages": written})


def hocr(*pages):
    body = "".join(
        f"<div class='ocr_page' title='image \"p.png\"; bbox 0 0 {WIDTH} {HEIGHT}; ppageno 0'>\n"
        "<span class='ocr_line' title='bbox 0 0 9 9'>"
        + "".join(
            "<span class='ocrx_word' title='bbox {} {} {} {}; x_wconf 96'>".format(*corners)
            + f"<strong>{escape(text)}</strong></span>\n"
            for text, *corners in words
        )
        + "</span><br></div>"
        for words in pages
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<html><head></head><body>{body}</body></html>'


def alto(*pages):
    """Places are in tenths of a millimetre, or any other unit."""
    layout = "".join(
        f'<Page WIDTH="{3 * WIDTH}" HEIGHT="{3 * HEIGHT}"><PrintSpace><TextBlock><TextLine>\n'
        + "".join(
            f'<String CONTENT={quoteattr(text)} HPOS="{3 * left}" VPOS="{3 * top}" '
            f'WIDTH="{3 * (right - left)}" HEIGHT="{3 * (bottom - top)}"/><SP/>\n'
            for text, left, top, right, bottom in words
        )
        + "</TextLine></TextBlock></PrintSpace></Page>"
        for words in pages
    )
    return (
        f'<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Layout>{layout}</Layout></alto>'
    )


OCR_WRITERS = {
    "textract": (textract, "{stem}.json"),
    "document ai": (document_ai, "output/{stem}-0.json"),
    "azure": (azure, "{name}.ocr.json"),
    "azure 2": (lambda *pages: azure(*pages, version=2), "{name}.ocr.json"),
    "doctr": (doctr, "ocr/{stem}.json"),
    "hocr": (hocr, "{stem}.hocr"),
    "alto": (alto, "{stem}_alto.xml"),
}
"""Each engine's writer, and the path that its file usually has, from the page's folder."""
