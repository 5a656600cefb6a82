"""A text file for each split that lists its pictures or PDFs, each perhaps with a class.

RVL-CDIP's `labels/train.txt` has lines such as `imagesa/a/b/c/500/500.tif 3`.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.exporting.copying import copy_files
from templateleak_core.datasets.exporting.export import Export, SplitPaths
from templateleak_core.datasets.files.folders import peek, stem, suffix, with_suffix
from templateleak_core.datasets.files.images import is_image
from templateleak_core.datasets.files.text import SET_FILE_BYTES, read_text
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.base import CLASS_FIELD
from templateleak_core.datasets.formats.labelled_documents import Document, documents_format
from templateleak_core.datasets.formats.split_lists import path_parts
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
    pdfs = _by_ending(with_suffix(files, ".pdf"))
    for file in _lists(files):
        split = str(_split(file))
        for line in _read_list(root, file, findings):
            path = line.path.replace("\\", "/")
            path = _best_fit(path, pdfs) or path
            label = line.rest.strip(' \t,;"')
            yield Document(file, path, [], [split], {CLASS_FIELD: label})


def _split(file: str) -> str | None:
    return split_named(re.sub(r"(?i)list|labels?|files", "", stem(file)))


def _endings(path: str) -> Iterator[tuple[str, ...]]:
    """Yield the path's parts, and then fewer and fewer of its last ones."""
    parts = path_parts(path)
    return (parts[cut:] for cut in range(len(parts)))


def _by_ending(paths: Iterable[str]) -> dict[tuple[str, ...], str | None]:
    """Map each ending of these paths to its path, or to None if several have it."""
    found: dict[tuple[str, ...], str | None] = {}
    for path in paths:
        found |= {end: path if found.get(end, path) == path else None for end in _endings(path)}
    return found


def _best_fit(path: str, known: Mapping[tuple[str, ...], str | None]) -> str | None:
    """Return the known path that ends most like this one, if just one does."""
    return next((known[ending] for ending in _endings(path) if ending in known), None)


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
    by_path = {line.path: line for found in lines.values() for line in found}
    listed_paths = _by_ending(path for path in by_path if suffix(path) == ".pdf")
    old, paths = {_split(f): f for f in lists}, SplitPaths(export.dataset, lists, valid="val")
    export.drop_repeats()
    texts = defaultdict[str, dict[str, None]](dict)
    for page in export.pages:
        file, split = export.files[page], export.split(page)
        if file in lines:
            line = lines[file][export.positions[page]]
        else:  # A PDF's pages are known by the PDF, and not by their list.
            line = by_path[_best_fit(file, listed_paths) or file]
        path = old.get(split) or paths.multi_page_file(lists[0], split)
        texts[path][f"{export.new_path(page, line.path)}{line.rest}\n"] = None
    for path, found in texts.items():
        export.write(path, "".join(found))
    copy_files(export, written=lists)


FORMAT = documents_format("lists", "lists of pages", select, describe, write=write)
