"""FUNSD, with a JSON file for each form, and XFUND, with one for each split."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import by_folder, select_by_folder, stem, with_suffix
from templateleak_core.datasets.files.text import as_list, as_object, as_text, read_json
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Signature, Sizing
from templateleak_core.datasets.formats.builder import (
    Builder,
    Word,
    four_numbers,
    from_corners,
    read_each,
)

_FORM = re.compile(r'"form"\s*:\s*\[')
_DOCUMENTS = re.compile(r'"documents"\s*:\s*\[\s*\{.*"(document|img|uid)"\s*:', re.DOTALL)


def select_funsd(root: Path, files: Sequence[str]) -> list[str]:
    return select_by_folder(root, with_suffix(files, ".json"), _FORM.search)


def read_funsd(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for folder, group in by_folder(files).items():
        builder = Builder(folder, Sizing.IMAGE, unit="entity", named_by_image=True)
        for file, form in read_each(root, group, partial(_read_list, "form"), findings):
            _add_entities(builder, builder.page(f"{stem(file)}.png"), form)
        yield builder.reading()


def _is_xfund(text: str) -> bool:
    return '"documents"' in text[:4096] and _DOCUMENTS.search(text[:4096]) is not None


def select_xfund(root: Path, files: Sequence[str]) -> list[str]:
    return select_by_folder(root, with_suffix(files, ".json"), _is_xfund)


def read_xfund(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        builder = Builder(file, unit="entity")
        for document in map(as_object, _read_list("documents", root / file, file)):
            image = as_object(document.get("img"))
            name = as_text(image.get("fname")) or as_text(document.get("id"))
            size = image.get("width"), image.get("height")
            page = builder.page(name, size, page_id=document.get("id"))
            _add_entities(builder, page, as_list(document.get("document")))
        yield builder.reading()


def _read_list(key: str, path: Path, file: str) -> list[Any]:
    entries = as_object(read_json(path, file)).get(key)
    if not isinstance(entries, list):
        raise InputError(f'{file}: has no "{key}" list.')
    return entries


def entity_words(entity: dict[str, Any]) -> list[Word]:
    return [
        (as_text(word.get("text")) or "", four_numbers(word.get("box")))
        for word in map(as_object, as_list(entity.get("words")))
    ]


def _add_entities(builder: Builder, page: int, entities: list[Any]) -> None:
    for number, entity in enumerate(map(as_object, entities), 1):
        words, text = entity_words(entity), entity.get("text")
        if text is None:
            text = " ".join(word for word, _ in words)
        box = from_corners(four_numbers(entity.get("box")))
        builder.box(page, number, entity.get("label"), box, text, words)


def write_xfund(export: Export) -> None:
    root, positions = export.dataset.root, export.positions
    sources = {file: read_json(root / file, file) for file in export.multi_page_files}
    for path, pages in export.pages_by_file().items():
        documents = []
        for page in pages:
            document = dict(sources[export.files[page]]["documents"][positions[page]])
            if "fname" in (image := as_object(document.get("img"))):
                document["img"] = image | {"fname": export.new_path(page, str(image["fname"]))}
            if page in export.prefixes and "id" in document:
                document["id"] = f"{export.prefixes[page]}{document['id']}"
            documents.append(document)
        content = sources[export.files[pages[0]]] | {"documents": documents}
        if "split" in content:
            content["split"] = export.paths.word(export.split(pages[0]))
        export.write(path, json.dumps(content))
    copy_files(export, written=export.multi_page_files)


_funsd_like = partial(Format, paper_signal="questions")
FUNSD = _funsd_like(
    "funsd", "FUNSD", select_funsd, read_funsd, signature=Signature((".json",), _FORM.search)
)
XFUND = _funsd_like(
    "xfund", "XFUND", select_xfund, read_xfund, write_xfund, Signature((".json",), _is_xfund)
)
