"""Formats that keep each page, or each document, in files of its own."""

import json
import posixpath
import re
from collections import defaultdict
from pathlib import Path
from xml.sax.saxutils import escape

from templateleak_core.errors import InputError
from templateleak_core.exporting.carry import carry
from templateleak_core.exporting.export import Export, beside
from templateleak_core.formats.fintoc import read_titles
from templateleak_core.formats.folders import stem, suffix
from templateleak_core.formats.registry import title_files
from templateleak_core.formats.text import as_number, read_json
from templateleak_core.phrases import counted, listed


def write_folders(export: Export) -> None:
    carry(export, by_folder=True)


def write_pdfs(export: Export) -> None:
    thinned, lists = list[str](), set(title_files(export.dataset).values())
    positions = export.dataset.page_table["position"].tolist()

    def without_dropped_pages(file: str, pages: list[int], target: Path) -> bool:
        import pypdfium2 as pdfium

        from templateleak_core.formats.pdf_fields import PDFIUM_LOCK

        dropped = [positions[page] for page in pages if not export.splits[page]]
        if dropped and file in lists:
            return _without_dropped_titles(export.dataset.root / file, dropped, target)
        if not dropped or file != export.files[pages[0]]:
            return False
        try:
            with PDFIUM_LOCK, pdfium.PdfDocument(export.dataset.root / file) as document:
                for position in sorted(dropped, reverse=True):
                    document.del_page(position)
                document.save(target)
        except pdfium.PdfiumError as error:
            raise InputError(f"{file}: its pages cannot be removed ({error}).") from error
        thinned.append(file)
        return True

    carry(export, by_folder=True, rewrite=without_dropped_pages)
    if thinned:
        export.warnings.append(
            f"{counted(len(thinned), 'PDF')} lost some pages, so the later ones have new numbers: "
            f"{listed(thinned, len(thinned))}. Predict again on the export, or score your present "
            "predictions on the source, where the novel slice is these pages."
        )


def _without_dropped_titles(source: Path, dropped: list[int], target: Path) -> bool:
    """A list that cannot be read is copied as it is."""
    try:
        read_titles(source, source.name)
    except InputError:
        return False
    kept = []
    for entry in read_json(source, source.name):
        if (position := int(as_number(entry["page"])) - 1) not in dropped:
            kept.append(entry | {"page": position + 1 - sum(own < position for own in dropped)})
    target.write_text(json.dumps(kept, indent=1))
    return True


def write_voc(export: Export) -> None:
    def with_new_name(file: str, pages: list[int], target: Path) -> bool:
        prefix = escape(export.prefixes.get(pages[0], "")).encode()
        if not prefix or suffix(file) != ".xml":
            return False
        content = (export.dataset.root / file).read_bytes()
        target.write_bytes(re.sub(rb"<filename>\s*", lambda tag: tag[0] + prefix, content, count=1))
        return True

    lists = [file for file in export.dataset.origin.files if suffix(file) == ".txt"]
    # Without lists, the standard layout gets them. Any other gets a folder for each split.
    standard = {posixpath.basename(folder).lower() for folder in export.files} == {"annotations"}
    in_folders = any(map(export.paths.has_split, set(export.files)))
    if in_folders or not (lists or standard):
        carry(export, stale=lists, by_folder=True, rewrite=with_new_name)
        return
    home = lists[0] if lists else beside(export.files[0], "ImageSets/Main/train.txt")
    places, lines = carry(export, written=lists, rewrite=with_new_name), defaultdict(list)
    for page in without_repeats(export):
        xml = next(place for place in places[page] if suffix(place) == ".xml")
        split = export.split(page)
        for name in (export.paths.word(split), *["trainval"] * (split in ("train", "valid"))):
            lines[name].append(f"{stem(xml)}\n")
    for name, own in lines.items():
        export.write(beside(home, f"{name}.txt"), "".join(own))


def without_repeats(export: Export) -> list[int]:
    """A page that two lists named, and that now has one split, is written once."""
    seen = set()
    for page in export.pages:
        key = export.files[page], export.names[page], export.splits[page]
        if key in seen:
            export.splits[page] = None
        seen.add(key)
    return export.pages
