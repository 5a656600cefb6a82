"""Find a PDF's titles."""

from pathlib import Path

from templateleak_core.dataset import Title
from templateleak_core.progress import Progress, silent
from templateleak_core.titles.assembly import Found, titles_on, with_depths
from templateleak_core.titles.document import read_document
from templateleak_core.titles.model import TitleModel
from templateleak_core.words.page import PageWords


def find_titles(
    path: Path,
    model: TitleModel,
    progress: Progress = silent,
    scans: dict[int, PageWords] | None = None,
) -> list[Title]:
    with read_document(path, progress, scans) as document:
        found: list[Found] = []
        for page in document.pages():
            progress("Finding titles", (page.number - 1) / document.profile.pages)
            found += titles_on(page, model.scores(page, document.profile))
    return with_depths(found)
