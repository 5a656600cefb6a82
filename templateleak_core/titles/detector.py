"""Find a PDF's titles."""

from pathlib import Path

from templateleak_core.errors import InputError
from templateleak_core.progress import Progress, silent
from templateleak_core.titles.document import Document, read_document
from templateleak_core.titles.model import TitleModel
from templateleak_core.titles.outline import titles_on, with_depths
from templateleak_core.titles.title import Title


def find_titles(path: Path, model: TitleModel, progress: Progress = silent) -> list[Title]:
    with read_document(path, progress) as document:
        if not document.profile.letters:
            raise InputError(
                f"{path}: has no text layer, as a scan does not. Add one with an OCR program, such "
                "as OCRmyPDF."
            )
        return titles_of(document, model, progress)


def titles_of(document: Document, model: TitleModel, progress: Progress = silent) -> list[Title]:
    found = []
    for page in document.pages():
        progress("Finding titles", (page.number - 1) / document.profile.pages)
        found += titles_on(page, model.scores(page, document.profile))
    return with_depths(found)
