"""Read a `document,split` table, and match its rows to the data set's documents or pages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from templateleak_core._runtime.files import unescape_cell
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core.datasets.dataset import UNASSIGNED
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.files.tables import (
    HEADER_ROWS,
    SPLIT_HEADERS,
    file_tables,
    header_word,
)
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.formats.split_lists import read_json_lists
from templateleak_core.datasets.split_names import MAX_SPLITS, normalise_split, split_named

_DOCUMENT_HEADERS = ("document", "documentid", "documentname", "doc", "docid", "filename", "file")
_EXPORT_HEADERS = ("document", "split", "oldsplit")
_EXTENSION = re.compile(r"\.(pdf|png|jpe?g|tiff?|webp|bmp)$")

Aliases = Sequence[tuple[str, ...]]
"""Each document's name, then its other spellings."""


@dataclass(frozen=True)
class _Row:
    line: int
    document: str
    split: str


def read_splits(
    path: Path, aliases: Aliases, page_names: Callable[[], list[str]], findings: Findings
) -> tuple[list[str], bool]:
    """Return each document's split and False, or each page's and True if the table names pages."""
    name, rows = path.name, _read_rows(path)
    chosen, unmatched = _match(rows, aliases, name)
    by_page = False
    if 2 * len(unmatched) > len(rows):
        pages = [(page,) for page in page_names()]
        chosen_pages, unmatched_as_pages = _match(rows, pages, name)
        if by_page := len(unmatched_as_pages) < len(unmatched):
            aliases, chosen, unmatched = pages, chosen_pages, unmatched_as_pages
    if not chosen:
        raise InputError(
            f"{name}: none of its documents is in the data set. It names {unmatched[0].document}, "
            f"and the data set has names such as {aliases[0][0]}."
        )
    if len({row.split for row in chosen.values()}) > MAX_SPLITS:
        raise InputError(f"{name}: names over {MAX_SPLITS} splits. Is the split column right?")
    if unmatched:
        names = (f"{row.document} (line {row.line})" for row in unmatched)
        count, examples = counted(len(unmatched), "row"), listed(names, len(unmatched))
        findings.warnings.append(f"{name}: {count} matched no document: {examples}.")
    if unlisted := [spellings[0] for i, spellings in enumerate(aliases) if i not in chosen]:
        count = counted(len(unlisted), "page" if by_page else "document")
        outcome = f"marked {UNASSIGNED}: {listed(unlisted)}"
        findings.warnings.append(f"{name}: gives no split for {count}, {outcome}.")
    findings.split_source = f"the file {name}"
    return [chosen[i].split if i in chosen else UNASSIGNED for i in range(len(aliases))], by_page


def read_exported_splits(path: Path) -> dict[tuple[str, str], str]:
    """Map (name, old split) to split, from a table that an export wrote. Empty for any other."""
    found: dict[tuple[str, str], str] = {}
    for _, rows in () if suffix(path.name) == ".json" else file_tables(path, path.name):
        lines = (cells for _, cells in rows)
        headers = (list(map(header_word, cells)) for cells in islice(lines, HEADER_ROWS))
        if header := next((words for words in headers if set(_EXPORT_HEADERS) <= set(words)), None):
            for row in (dict(zip(header, cells, strict=False)) for cells in lines):
                name, split, old = (row.get(column) for column in _EXPORT_HEADERS)
                if name and split and old:
                    label = normalise_split(split)
                    if found.setdefault((unescape_cell(name), old), label) != label:
                        return {}
    return found


def _match(rows: list[_Row], aliases: Aliases, name: str) -> tuple[dict[int, _Row], list[_Row]]:
    """Return the row for each index of `aliases` that has one, and the rows that match nothing.

    A row is matched exactly if it can be; failing that without regard to case, spacing and
    extension, then to folders, then to the leading zeros that spreadsheets drop.
    """
    chosen: dict[int, _Row] = {}
    for simplify in NAME_SIMPLIFIERS:
        if not rows:
            break
        taken = set(chosen)
        index: dict[str, set[int]] = defaultdict(set)
        for document, spellings in enumerate(aliases):
            for spelling in spellings:
                index[simplify(spelling)].add(document)
        unmatched = []
        for row in rows:
            matches = set(index.get(simplify(row.document), ()))
            if len(matches) > 1 or "/" in _normalised(row.document):
                matches -= taken
            if not matches:
                unmatched.append(row)
            elif len(matches) > 1:
                names = listed(sorted(aliases[match][0] for match in matches), len(matches))
                raise InputError(f"{name}, line {row.line}: {row.document} could mean {names}.")
            elif (earlier := chosen.setdefault(matches.pop(), row)).split != row.split:
                raise InputError(
                    f"{name}, line {row.line}: {row.document} is in {row.split}, "
                    f"but line {earlier.line} puts it in {earlier.split}."
                )
        rows = unmatched
    return chosen, rows


def _normalised(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _without_extension(name: str) -> str:
    return _EXTENSION.sub("", " ".join(_normalised(name).casefold().split()))


def _without_folders(name: str) -> str:
    return _without_extension(name).rpartition("/")[2]


def _without_zeros(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", _without_folders(name))
    return number[1] if number else _without_folders(name)


NAME_SIMPLIFIERS = (_normalised, _without_extension, _without_folders, _without_zeros)
"""Ways to simplify a name before comparing it, from the strictest to the loosest."""


def _read_rows(path: Path) -> list[_Row]:
    if suffix(path.name) == ".json":
        names = (
            (n, split) for split, found in read_json_lists(path, path.name).items() for n in found
        )
        return [_Row(number, name, split) for number, (name, split) in enumerate(names, 1)]
    lines, document, split = _find_table(path)
    rows = []
    for line, cells in lines:
        padded = cells + [""] * (max(document, split) + 1)
        name, label = padded[document], padded[split]
        if name and label and header_word(label) not in SPLIT_HEADERS:
            rows.append(_Row(line, unescape_cell(name), normalise_split(label)))
    if not rows:
        raise InputError(f"{path.name}: has no row with both a document and a split.")
    return rows


def _find_table(path: Path) -> tuple[list[tuple[int, list[str]]], int, int]:
    """Return the numbered rows below the header, and the columns of the document and the split."""
    headerless = None
    for _, rows in file_tables(path, path.name):
        lines = list(rows)
        for place, (_, cells) in enumerate(lines[:HEADER_ROWS]):
            words = list(map(header_word, cells))
            document, split = (
                next((words.index(header) for header in headers if header in words), None)
                for headers in (_DOCUMENT_HEADERS, SPLIT_HEADERS)
            )
            if document is not None and split is not None:
                return lines[place + 1 :], document, split
        if lines and all(len(cells) == 2 and split_named(cells[1]) for _, cells in lines):
            headerless = lines
    if headerless:
        return headerless, 0, 1
    raise InputError(f"{path.name}: expected a CSV with the columns document and split.")
