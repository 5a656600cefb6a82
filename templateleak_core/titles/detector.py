"""Find a PDF's titles."""

from pathlib import Path

from templateleak_core.dataset import Title
from templateleak_core.progress import Progress, silent
from templateleak_core.titles.assembly import Found, titles_on, with_depths
from templateleak_core.titles.document import read_document
from templateleak_core.titles.model import TitleModel


def find_titles(path: Path, model: TitleModel, progress: Progress = silent) -> list[Title]:
    with read_document(path, progress) as document:
        found: list[Found] = []
        for page in document.pages():
            progress("Finding titles", (page.number - 1) / document.profile.pages)
            found += titles_on(page, model.scores(page, document.profile))
    return with_depths(found)
