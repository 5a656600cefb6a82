"""Write the demo into the workspace, and find it there."""

import csv
from pathlib import Path

from templateleak_core._runtime.files import build_once
from templateleak_core._runtime.messages import Progress, silent
from templateleak_core._runtime.workspace import home

VERSION = 2
"""Part of the folder's name. Raise it whenever the demo would be drawn differently.

Older folders are left where they are, since saved work may refer to their pages.
"""


def demo_path() -> Path:
    """Return the demo's folder, whether or not it has been written."""
    return home() / "demo" / f"synthetic-forms-{VERSION}"


def is_demo(folder: Path) -> bool:
    return folder == demo_path().resolve()


def ensure_demo(progress: Progress = silent) -> Path:
    """Return the demo's folder, after writing the demo if it is not there."""
    return build_once(demo_path(), lambda folder: write_demo(folder, progress))


def write_demo(folder: Path, progress: Progress = silent) -> None:
    """Write a folder of PDFs per split, and `templates.csv` with each page's true template."""
    from templateleak_core.datasets.demo.draw import draw_document, scan_first_page
    from templateleak_core.datasets.demo.plan import plan_documents

    documents = plan_documents()
    for done, document in enumerate(documents):
        progress("Drawing the demo's forms", done / len(documents))
        (folder / document.split).mkdir(parents=True, exist_ok=True)
        pdf = draw_document(document)
        if document.scan_turn is not None:
            pdf = scan_first_page(pdf, document.scan_turn, document.number)
        (folder / document.split / document.name).write_bytes(pdf)
    with (folder / "templates.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["page", "template"])
        writer.writerows(
            (f"{document.name}#{number}", page.template)
            for document in documents
            for number, page in enumerate(document.pages_in_file, 1)
            if page.template
        )
    (folder / "README.txt").write_text(
        "Synthetic forms made by TemplateLeak, with a leak planted between train and test.\n"
        "templates.csv gives the true template of each page that is not blank.\n"
    )
