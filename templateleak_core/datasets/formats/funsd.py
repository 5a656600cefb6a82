"""FUNSD, with a JSON file for each form, and XFUND, with one for each split."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from templateleak_core._runtime.errors import InputError
from templateleak_core.datasets.exporting.carry import carry
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.files.folders import by_folder, folders_of, stem, suffix
from templateleak_core.datasets.files.text import as_list, as_object, as_text, read_json
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Format, Reading, Sizing
from templateleak_core.datasets.formats.builder import (
    Builder,
    Word,
    each_readable,
    four_numbers,
    from_corners,
)

_FORM = re.compile(r'"form"\s*:\s*\[')
_DOCUMENTS = re.compile(r'"documents"\s*:\s*\[\s*\{.*"(document|img|uid)"\s*:', re.DOTALL)


def select_forms(root: Path, files: Sequence[str]) -> list[str]:
    return folders_of(root, (file for file in files if suffix(file) == ".json"), _FORM.search)


def read_forms(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for folder, group in by_folder(files).items():
        builder = Builder(folder, Sizing.IMAGE, unit="entity", named_by_image=True)
        for file, form in each_readable(group, lambda f: _list(root, f, "form"), findings):
            _add_entities(builder, builder.page(f"{stem(file)}.png"), form)
        yield builder.reading()


def select_splits(root: Path, files: Sequence[str]) -> list[str]:
    return folders_of(root, (file for file in files if suffix(file) == ".json"), _DOCUMENTS.search)


def read_splits(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Reading]:
    for file in files:
        builder = Builder(file, unit="entity")
        for document in map(as_object, _list(root, file, "documents")):
            image, entities = as_object(document.get("img")), document.get("document")
            name = as_text(image.get("fname")) or as_text(document.get("id"))
            size = image.get("width"), image.get("height")
            page = builder.page(name, size, page_id=document.get("id"))
            _add_entities(builder, page, entities if isinstance(entities, list) else [])
        yield builder.reading()


def _list(root: Path, file: str, key: str) -> list[Any]:
    entries = as_object(read_json(root / file, file)).get(key)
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
        builder.box(page, number, entity.get("label"), from_corners(entity.get("box")), text, words)


def write_splits(export: Export) -> None:
    root, positions = export.dataset.root, export.dataset.page_table["position"].tolist()
    sources = {file: read_json(root / file, file) for file in export.whole_files}
    for place, pages in export.by_destination().items():
        documents = []
        for page in pages:
            document = dict(sources[export.files[page]]["documents"][positions[page]])
            if "fname" in (image := as_object(document.get("img"))):
                document["img"] = image | {"fname": export.reference(page, str(image["fname"]))}
            if page in export.prefixes and "id" in document:
                document["id"] = f"{export.prefixes[page]}{document['id']}"
            documents.append(document)
        content = sources[export.files[pages[0]]] | {"documents": documents}
        if "split" in content:
            content["split"] = export.paths.word(export.split(pages[0]))
        export.write(place, json.dumps(content))
    carry(export, written=export.whole_files)


FUNSD = Format("funsd", "FUNSD", select_forms, read_forms, paper_signal="questions")
XFUND = Format("xfund", "XFUND", select_splits, read_splits, write_splits, paper_signal="questions")
