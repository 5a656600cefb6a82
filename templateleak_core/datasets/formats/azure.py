"""Azure Document Intelligence's training sets: each document with a `.labels.json` beside it.

Its `.ocr.json` is read as any other OCR file is.
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, beside, name_key
from templateleak_core.datasets.files.folders import suffix, with_suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import (
    PAGE_FILE_BYTES,
    as_list,
    as_number,
    as_object,
    as_text,
    read_json,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Signature
from templateleak_core.datasets.formats.builder import around_points, read_each
from templateleak_core.datasets.formats.labelled_documents import Document, Label, documents_format

_ENDING, _FIELDS = ".labels.json", "fields.json"
_ROW = re.compile(r"/\d+(?=/)")
"""The row in the label of a table's cell, such as `Items/3/Amount`."""


def select(root: Path, files: Sequence[str]) -> list[str]:
    labels = [file for file in with_suffix(files, _ENDING) if _names_document(file)]
    wanted = {name_key(file[: -len(_ENDING)]) for file in labels}
    pdfs = [file for file in with_suffix(files, ".pdf") if name_key(file) in wanted]
    return labels and [*labels, *pdfs, *_field_files(files)]


def describe(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Document]:
    for file, entries in read_each(root, with_suffix(files, _ENDING), _parse, findings):
        labels = [label for entry in map(as_object, entries) for label in _labels(entry)]
        yield Document(file, file[: -len(_ENDING)], labels, has_own_source=True)


def _names_document(file: str) -> bool:
    name = file[: -len(_ENDING)]
    return suffix(name) == ".pdf" or is_image(name)


def _field_files(files: Sequence[str]) -> list[str]:
    return [file for file in files if posixpath.basename(file).lower() == _FIELDS]


def _parse(path: Path, file: str) -> list[Any]:
    entries = as_object(read_json(path, file, PAGE_FILE_BYTES)).get("labels")
    if not isinstance(entries, list):
        raise InputError(f'{file}: has no "labels" list.')
    return entries


def _labels(entry: dict[str, Any]) -> Iterator[Label]:
    """Yield one box for each page of a label, around its words there."""
    # A label is a JSON pointer, which escapes a slash and a tilde.
    name = _ROW.sub("", as_text(entry.get("label")) or "").replace("~1", "/").replace("~0", "~")
    by_page = defaultdict(list)
    for word in map(as_object, as_list(entry.get("value"))):
        by_page[as_text(word.get("page", 1))].append(word)
    for page, words in by_page.items():
        if outlines := [box for word in words for box in as_list(word.get("boundingBoxes"))]:
            text = " ".join(filter(None, (as_text(word.get("text")) for word in words)))
            yield Label(as_number(page) - 1, name, around_points(outlines), text)


def write(export: Export) -> None:
    """Make each split's folder a project of its own, with the list of all the fields."""
    root, field_files = export.dataset.root, _field_files(export.sources)

    def with_new_name(file: str, pages: list[int], target: Path) -> bool:
        if pages[0] not in export.prefixes or not file.lower().endswith(_ENDING):
            return False
        content = read_json(root / file, file) | {"document": target.name[: -len(_ENDING)]}
        target.write_text(json.dumps(content, indent=2))
        return True

    fields, readable = dict[str, Any](), []
    for file in field_files:
        with suppress(InputError):
            fields = _merged_fields(fields, as_object(read_json(root / file, file)))
            readable.append(file)
    paths = copy_files(export, written=readable, by_folder=True, rewrite=with_new_name)
    labels = with_suffix((path for files in paths.values() for path in files), _ENDING)
    for path in {beside(file, _FIELDS) for file in labels} if readable else ():
        export.write(path, json.dumps(fields, indent=2))


def _merged_fields(known: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    entries = [*as_list(known.get("fields")), *as_list(more.get("fields"))]
    by_key = {as_text(as_object(entry).get("fieldKey")): entry for entry in entries}
    definitions = as_object(more.get("definitions")) | as_object(known.get("definitions"))
    merged = more | known | {"fields": list(by_key.values())}
    return merged | ({"definitions": definitions} if definitions else {})


FORMAT = documents_format(
    "azure",
    "Azure Document Intelligence labels",
    select,
    describe,
    write=write,
    signature=Signature((_ENDING,), lambda text: '"document"' in text and '"labels"' in text),
    is_for_extraction=True,
)
