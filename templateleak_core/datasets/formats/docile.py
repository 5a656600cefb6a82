"""DocILE: `annotations/ID.json` and `pdfs/ID.pdf`, with a JSON list of ids for each split.

Its `ocr/ID.json` is read as any other OCR file is.
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import UNASSIGNED
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, SplitPaths
from templateleak_core.datasets.files.folders import peek, select_by_folder, stem, with_suffix
from templateleak_core.datasets.files.text import (
    PAGE_FILE_BYTES,
    as_list,
    as_number,
    as_object,
    as_text,
    read_json,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import Signature, holding
from templateleak_core.datasets.formats.builder import four_numbers, from_corners, read_each
from templateleak_core.datasets.formats.labelled_documents import Document, Label, documents_format
from templateleak_core.datasets.split_names import split_named

_FITS = holding('"field_extractions"', '"line_item_extractions"', '"page_sizes_at_200dpi"')
_LIST_OF_IDS = re.compile(r'\s*\[\s*["\]]')
_LABEL_KEYS = ("field_extractions", "line_item_extractions")
_NOT_FIELDS = ("page_count", "original_filename")


def select(root: Path, files: Sequence[str]) -> list[str]:
    jsons = with_suffix(files, ".json")
    if not (annotations := select_by_folder(root, filter(_is_annotation, jsons), _FITS)):
        return []
    tops = set(map(_top, annotations))
    lists = [file for file in jsons if posixpath.dirname(file) in tops]
    lists = [f for f in lists if split_named(stem(f)) or _LIST_OF_IDS.match(peek(root / f))]
    pdfs = [f for f in with_suffix(files, ".pdf") if _folder_name(f) == "pdfs" and _top(f) in tops]
    return [*annotations, *lists, *pdfs]


def describe(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Document]:
    jsons = with_suffix(files, ".json")
    splits = _listed_splits(root, [file for file in jsons if not _is_annotation(file)])
    annotations = list(filter(_is_annotation, jsons))
    for file, content in read_each(root, annotations, _parse, findings):
        about = as_object(content.get("metadata"))
        entries = [as_object(entry) for key in _LABEL_KEYS for entry in as_list(content.get(key))]
        sizes = (
            [*as_list(size), None, None] for size in as_list(about.get("page_sizes_at_200dpi"))
        )
        yield Document(
            file,
            posixpath.join(_top(file), "pdfs", f"{stem(file)}.pdf"),
            list(map(_label, entries)) if content.keys() & _LABEL_KEYS else None,
            splits.get(_id_of(file), ()),
            {key: value for key, value in about.items() if key not in _NOT_FIELDS},
            [(size[0], size[1]) for size in sizes],
            has_own_source=True,
        )
    present = {_id_of(file): file for file in annotations}
    absent = []
    for (top, name), named in splits.items():
        file = present.get((top, name)) or posixpath.join(top, "annotations", f"{name}.json")
        absent += [file] * ((top, name) not in present)
        if (top, name) not in present or file in findings.unread:
            findings.unread[file] = named[0] if len(named) == 1 else None
    if absent:
        count = counted(len(absent), "listed document")
        findings.warnings.append(f"The annotations of {count} are missing: {listed(absent)}.")


def _folder_name(file: str) -> str:
    return posixpath.basename(posixpath.dirname(file)).lower()


def _is_annotation(file: str) -> bool:
    return _folder_name(file) == "annotations"


def _top(file: str) -> str:
    """Return the folder that holds `annotations`, `pdfs` and the lists."""
    return posixpath.dirname(posixpath.dirname(file))


def _id_of(file: str) -> tuple[str, str]:
    return _top(file), normalize("NFC", stem(file))


def _parse(path: Path, file: str) -> dict[str, Any]:
    content = as_object(read_json(path, file, PAGE_FILE_BYTES))
    if not content.keys() & {"metadata", *_LABEL_KEYS}:
        raise InputError(f'{file}: has no "field_extractions" and no "metadata".')
    return content


def _label(entry: dict[str, Any]) -> Label:
    box = from_corners(four_numbers(entry.get("bbox")))
    return Label(as_number(entry.get("page")), entry.get("fieldtype"), box, entry.get("text"))


def _listed_splits(root: Path, lists: Sequence[str]) -> dict[tuple[str, str], list[str]]:
    """Return each document's splits, by its top folder and its id.

    A list such as `trainval` or `synthetic` gives a split only to documents that have none yet.
    """
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for file in sorted(lists, key=lambda file: not split_named(stem(file))):
        if not isinstance(ids := read_json(root / file, file, PAGE_FILE_BYTES), list):
            raise InputError(f"{file}: expected DocILE's list of document ids.")
        standard, other = split_named(stem(file)), stem(file).partition("-chunk")[0]
        for name in filter(None, map(as_text, ids)):
            splits = found[posixpath.dirname(file), normalize("NFC", name)]
            if not splits or (standard and standard not in splits):
                splits.append(standard or ("train" if other == "trainval" else other))
    return found


def write(export: Export) -> None:
    """Leave the documents where they are, and write new lists."""
    export.drop_repeats()
    paths, lists = (
        SplitPaths(export.dataset, (), valid="val"),
        defaultdict[str, dict[str, None]](dict),
    )
    for page in export.pages:
        if (split := export.split(page)) != UNASSIGNED:
            file = export.new_path(page, export.files[page])
            for name in (paths.word(split), *["trainval"] * (split in ("train", "valid"))):
                lists[posixpath.join(_top(file), f"{name}.json")][stem(file)] = None
    for path, ids in lists.items():
        export.write(path, json.dumps(list(ids), indent=2))
    copy_files(export, written=lists)


FORMAT = documents_format(
    "docile",
    "DocILE",
    select,
    describe,
    write=write,
    signature=Signature((".json",), _FITS),
    is_for_extraction=True,
)
