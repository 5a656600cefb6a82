"""The demo on disk."""

import csv
from pathlib import Path

from templateleak_core.progress import Progress, silent
from templateleak_core.workspace.folders import build_once
from templateleak_core.workspace.home import home

VERSION = 1
"""Names the demo's folder. Raise it whenever the demo would be drawn differently."""


def demo_path() -> Path:
    """Where the demo is, or will be."""
    return home() / "demo" / f"synthetic-forms-{VERSION}"


def is_demo(folder: Path) -> bool:
    return folder == demo_path().resolve()


def ensure_demo(progress: Progress = silent) -> Path:
    """The demo's folder, which is generated if it is not there."""
    return build_once(demo_path(), lambda folder: write_demo(folder, progress))


def write_demo(folder: Path, progress: Progress = silent) -> None:
    """Write a folder of PDFs per split, and `templates.csv` with each page's true template."""
    from templateleak_core.demo.draw import draw_document
    from templateleak_core.demo.plan import plan_documents

    documents = plan_documents()
    for done, document in enumerate(documents):
        progress("Drawing the demo's forms", done / len(documents))
        (folder / document.split).mkdir(parents=True, exist_ok=True)
        draw_document(document, folder / document.split / document.name)
    with (folder / "templates.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["page", "template"])
        writer.writerows(
            (f"{document.name}#{number}", page.template)
            for document in documents
            for number, page in enumerate(document.pages, 1)
            if page.template
        )
    (folder / "README.txt").write_text(
        "Synthetic forms made by TemplateLeak, with a leak planted between train and test.\n"
        "templates.csv gives each page's true template.\n"
    )
