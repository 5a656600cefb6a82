"""A text file for each split that lists its pictures or PDFs, each perhaps with a class.

RVL-CDIP's `labels/train.txt` has lines such as `imagesa/a/b/c/500/500.tif 3`.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, SplitPaths, name_key
from templateleak_core.datasets.files.folders import common_tail, peek, stem, suffix, with_suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import SET_FILE_BYTES, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import CLASS_FIELD
from templateleak_core.datasets.formats.labelled_documents import Document, documents_format
from templateleak_core.datasets.split_names import split_named

_PATH_END = re.compile(r'\.\w{3,4}(?="?([\s,;]|$))')


class _Line(NamedTuple):
    path: str
    rest: str
    """What follows the path, with its separator."""


def select(root: Path, files: Sequence[str]) -> list[str]:
    texts = [f for f in with_suffix(files, ".txt", ".lst", ".list") if _split(f)]
    heads = {file: peek(root / file).strip().splitlines()[:5] for file in texts}
    lines = {file: list(filter(None, map(_parse, head))) for file, head in heads.items()}
    folders = {posixpath.dirname(file) for file in texts if lines[file]}
    has_pdfs = any(suffix(line.path) == ".pdf" for found in lines.values() for line in found)
    # A list beside one that fits is selected too, so that its damage is reported.
    lists = [file for file in texts if posixpath.dirname(file) in folders]
    return lists + (with_suffix(files, ".pdf") if has_pdfs else [])


def describe(root: Path, files: Sequence[str], findings: Findings) -> Iterator[Document]:
    pdfs = defaultdict(list)
    for file in with_suffix(files, ".pdf"):
        pdfs[name_key(posixpath.basename(file))].append(file)
    for file in _lists(files):
        split = str(_split(file))
        for line in _read_list(root, file, findings):
            path = line.path.replace("\\", "/")
            if named := pdfs.get(name_key(posixpath.basename(path))):
                fits = [common_tail(pdf.split("/"), path.split("/")) for pdf in named]
                path = named[fits.index(max(fits))]
            label = line.rest.strip(' \t,;"')
            yield Document(file, path, [], [split], {CLASS_FIELD: label})


def _split(file: str) -> str | None:
    return split_named(re.sub(r"(?i)list|labels?|files", "", stem(file)))


def _parts(path: str) -> list[str]:
    return path.replace("\\", "/").split("/")


def _lists(files: Sequence[str]) -> list[str]:
    return [file for file in files if suffix(file) != ".pdf"]


def _parse(line: str) -> _Line | None:
    line = line.strip().removeprefix('"')
    for end in _PATH_END.finditer(line):
        if is_image(path := line[: end.end()]) or suffix(path) == ".pdf":
            return _Line(path, line[end.end() :].removeprefix('"'))
    return None


def _read_list(root: Path, file: str, findings: Findings) -> list[_Line]:
    """Return a list's lines, each path once."""
    lines, unusable = dict[str, _Line](), []
    for number, text in enumerate(read_text(root / file, file, SET_FILE_BYTES).splitlines(), 1):
        if line := _parse(text):
            lines.setdefault(line.path, line)
        elif text.strip() and not text.lstrip().startswith("#") and (lines or number > 1):
            unusable.append(f"line {number}")
    if not lines:
        raise InputError(f"{file}: lists no picture or PDF.")
    if unusable:
        cause = f"it names no picture or PDF on {counted(len(unusable), 'line')}"
        findings.reject(file, cause, _split(file))
        findings.warnings.append(f"{file}: {cause}: {listed(unusable)}.")
    return list(lines.values())


def write(export: Export) -> None:
    """Write new lists. A file moves only if its folder is named for a split."""
    root, lists = export.dataset.root, _lists(export.sources)
    lines = {file: _read_list(root, file, Findings()) for file in lists}
    by_name = defaultdict(list)
    for line in (line for found in lines.values() for line in found):
        by_name[name_key(_parts(line.path)[-1])].append(line)
    old, paths = {_split(f): f for f in lists}, SplitPaths(export.dataset, lists, valid="val")
    export.drop_repeats()
    texts = defaultdict[str, dict[str, None]](dict)
    for page in export.pages:
        file, split = export.files[page], export.split(page)
        if file in lines:
            line = lines[file][export.positions[page]]
        else:  # A PDF's pages are known by the PDF, and not by their list.
            named = by_name[name_key(posixpath.basename(file))]
            line = max(named, key=lambda line: common_tail(_parts(line.path), _parts(file)))
        path = old.get(split) or paths.multi_page_file(lists[0], split)
        texts[path][f"{export.new_path(page, line.path)}{line.rest}\n"] = None
    for path, found in texts.items():
        export.write(path, "".join(found))
    copy_files(export, written=lists)


FORMAT = documents_format("lists", "lists of pages", select, describe, write=write)
