"""FinTOC: PDFs, each with a JSON list of its titles, such as `annots/NAME.pdf.fintoc4.json`."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unicodedata import normalize

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import Title
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import common_tail, peek, suffix, with_suffix
from templateleak_core.datasets.files.text import as_number, as_object, as_text, read_json
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats import pdf
from templateleak_core.datasets.formats.base import Format, Reader, Reading
from templateleak_core.datasets.formats.builder import cause_in
from templateleak_core.datasets.split_names import is_model_output

_ENDING = re.compile(r"(\.pdf)?(?P<marked>\.fintoc\w*)?\.json$", re.IGNORECASE)
_TITLES = re.compile(r'\s*\[\s*\{(?=[^{}]*"text"\s*:)(?=[^{}]*"page"\s*:)')
_GOLD_FOLDER = re.compile(r"annot|gold|label", re.IGNORECASE)


def select(root: Path, files: Sequence[str]) -> list[str]:
    """Select PDFs with their title lists, known by `fintoc` in a name or else by content."""
    documents = with_suffix(files, ".pdf")
    lists = list(title_files(files).values()) if documents else []
    found = any(has_fintoc_suffix(file) or _has_depths(root / file) for file in lists)
    return [*documents, *lists] if found else []


def title_files(files: Sequence[str]) -> dict[str, str]:
    """Map each PDF to its title list. A list goes to the closest PDF that has its name."""
    lists, documents = defaultdict(list), defaultdict(list)
    for file in files:
        if suffix(file) == ".pdf":
            documents[name_key(file)].append(file)
        elif suffix(file) == ".json" and not is_model_output(posixpath.dirname(file)):
            lists[name_key(pdf_name(file))].append(file)
    found: dict[str, str] = {}
    for name, pdfs in documents.items():
        for file in sorted(lists[name], key=lambda f: bool(_GOLD_FOLDER.search(f)), reverse=True):
            found.setdefault(max(pdfs, key=partial(shared_folders, file)), file)
    return found


def pdf_name(file: str) -> str:
    """Return the name of the PDF that a title list is named after."""
    return _ENDING.sub(".pdf", posixpath.basename(file))


def has_fintoc_suffix(file: str) -> bool:
    """Whether a file's name ends as `.fintoc4.json` does."""
    return bool((found := _ENDING.search(file)) and found["marked"])


def shared_folders(first: str, second: str) -> tuple[int, int]:
    """Count the folders that two paths share: at their start, and anywhere."""
    a, b = (file.split("/")[:-1] for file in (first, second))
    return common_tail(a[::-1], b[::-1]), len(set(a) & set(b))


def name_key(file: str) -> str:
    """Return a file's name in a form that ignores case and Unicode composition."""
    return normalize("NFC", posixpath.basename(file)).casefold()


def holds_titles(path: Path) -> bool:
    """Whether a file begins as a JSON list of objects with a `text` and a `page`."""
    return bool(_TITLES.match(peek(path)))


def _has_depths(path: Path) -> bool:
    return holds_titles(path) and '"depth"' in peek(path)


def read_titles(path: Path, name: str) -> list[Title]:
    """Read a title list, sorted by page. An entry with empty text is skipped."""
    entries = read_json(path, name)
    if not isinstance(entries, list):
        raise InputError(f'{name}: expected a list of titles, each with a "text" and a "page".')
    titles = []
    for number, entry in enumerate(map(as_object, entries), 1):
        page, depth = as_number(entry.get("page")), as_number(entry.get("depth"))
        if "text" not in entry or not (page.is_integer() and abs(page) < 2**31):
            raise InputError(f'{name}, entry {number}: expected a "text" and a whole "page".')
        if text := " ".join((as_text(entry["text"]) or "").split()):
            titles.append(Title(text, int(page), int(depth) if 1 <= depth < 100 else 1))
    return sorted(titles, key=lambda title: title.page)


def to_fintoc(titles: Sequence[Title]) -> list[dict[str, Any]]:
    return [
        {"text": title.text, "page": title.page, "id": number, "depth": str(title.depth)}
        for number, title in enumerate(titles, 1)
    ]


def _read(
    read_pdfs: Reader, root: Path, files: Sequence[str], findings: Findings
) -> Iterator[Reading]:
    """Read the PDFs, and check their title lists. The titles are read again when needed."""
    lists, without = title_files(files), []
    for reading in read_pdfs(root, with_suffix(files, ".pdf"), findings):
        if file := lists.get(reading.file):
            _check_list(root, file, len(reading.names), findings)
        else:
            without.append(reading.file)
        yield reading
    if without:
        count, names = counted(len(without), "PDF"), listed(without)
        findings.warnings.append(f"No list of titles for {count}: {names}.")


def _check_list(root: Path, file: str, pages: int, findings: Findings) -> None:
    try:
        beyond = sum(not 1 <= title.page <= pages for title in read_titles(root / file, file))
    except InputError as error:
        findings.left_out[file] = cause_in(error, file)
        findings.warnings.append(f"{error} Its PDF counts as having no list of titles.")
        return
    moved = f"{counted(beyond, 'title')} outside pages 1 to {pages:,}, moved to the nearest page"
    findings.warnings += [f"{file}: {moved}."] * bool(beyond)


def write(export: Export) -> None:
    """Write the PDFs, and renumber the titles of each PDF that loses pages."""
    root, lists = export.dataset.root, set((export.dataset.title_files or {}).values())

    def rewrite_list(file: str, dropped: list[int], target: Path) -> bool:
        return file in lists and _without_dropped_titles(root / file, dropped, target)

    pdf.write(export, rewrite_list)


def _without_dropped_titles(source: Path, dropped: list[int], target: Path) -> bool:
    """Write a list without the dropped pages' titles. Returns False if it cannot be read."""
    try:
        read_titles(source, source.name)
    except InputError:
        return False
    kept = []
    for entry in read_json(source, source.name):
        if (position := int(as_number(entry["page"])) - 1) not in dropped:
            kept.append(entry | {"page": position + 1 - sum(gone < position for gone in dropped)})
    target.write_text(json.dumps(kept, indent=1))
    return True


FORMAT = Format(
    "fintoc",
    "FinTOC",
    select,
    partial(_read, pdf.read),
    write,
    title_files=title_files,
    read_cached=partial(_read, pdf.read_cached),
    paper_signal="headings",
)
