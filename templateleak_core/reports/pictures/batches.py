"""Cards of a batch's pages: its new templates, and pages beside the known templates they match."""

import base64
import io
from collections.abc import Iterable

from PIL import Image

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.indexing.file import reading
from templateleak_core.leakage.indexing.records import TemplateRecord
from templateleak_core.leakage.indexing.result import Check
from templateleak_core.reports import palette
from templateleak_core.reports.pictures import drawing
from templateleak_core.reports.pictures.galleries import card, detail, gallery, name_line


def new_template_cards(check: Check, templates: Iterable[int]) -> str:
    """Draw a page of each new template. An edition stands beside the known template."""
    cards = []
    for template in templates:
        new = template - len(check.index.header.names)
        pages = counted(int(check.new.clusters.sizes[new]), "page")
        relative = check.new.edition_of[new]
        kind = f"a new edition of {check.names[relative]}" if relative >= 0 else "a stranger"
        page = int(check.new.clusters.first_pages[new])
        cards.append(_card(check, page, f"{pages} · {kind}", relative))
    return gallery(cards)


def page_cards(check: Check, pages: Iterable[int]) -> str:
    """Draw these pages. A known one stands beside its template's picture in the index."""
    cards = []
    for page in pages:
        if check.is_new[page]:
            cards.append(_card(check, page, "New", -1))
        else:
            about = f"Known · similarity {check.similarity[page]:.2f}"
            cards.append(_card(check, page, about, int(check.templates[page])))
    return gallery(cards)


def _card(check: Check, page: int, about: str, known: int) -> str:
    dataset, name = check.dataset, check.dataset.page_name(page)
    picture = drawing.picture_or_text(dataset, page, drawing.THUMBNAIL)
    pen = drawing.Pen(palette.NOVEL if check.is_new[page] else palette.OVERLAP, "outlined")
    sheets = drawing.page_svg(
        dataset, page, name, [picture, drawing.boxes(dataset.page_boxes(page), pen)]
    )
    if known >= 0 and (stored := _stored_picture(check, known)):
        sheets = (
            f'<div class="row pair"><figure>{sheets}{detail("This batch")}</figure>'
            f"<figure>{stored}{detail('The index')}</figure></div>"
        )
    details = name_line(name, "plain") + detail(about)
    return card(sheets, check.names[check.templates[page]], details, css="whole")


def _stored_picture(check: Check, template: int) -> str:
    with reading(check.index.path, verify=False) as file:
        (record,) = file.read(TemplateRecord, [template])
    if not record.picture:
        return ""
    with Image.open(io.BytesIO(record.picture), formats=["JPEG"]) as image:
        ratio = drawing.aspect_ratio(*image.size)
    layer = drawing.image_layer(base64.b64encode(record.picture).decode())
    return drawing.svg(ratio, "The known template", [layer])
