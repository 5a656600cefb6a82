"""Read named columns from a table that a person has made."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from templateleak_core._runtime.csv_files import unescaped
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import joined
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.files.tables import HEADER_ROWS, file_tables, header_word
from templateleak_core.datasets.loading.split_table import SPELLINGS
from templateleak_core.datasets.split_names import split_label, split_of_folders

# MERGED: Find the pages that a person's table names.


class PageNames:
    """Names are matched as those of a splits file are: exactly if possible, then more loosely."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._index = cache(self._build)

    def pages(self, name: str, split: str = "") -> list[int]:
        """The pages of that name, in that split if one is given or the name has its folder."""
        return self._find("page", name, split)

    def document_pages(self, name: str, split: str = "") -> list[int]:
        return self._find("document", name, split)

    def _find(self, kind: str, name: str, split: str) -> list[int]:
        for spelling, simplify in enumerate(SPELLINGS):
            if pages := self._index(kind, spelling).get(simplify(name)):
                wanted = split_label(split) if split else split_of_folders(name.replace("\\", "/"))
                return [p for p in pages if self._dataset.split_name(p) == wanted] or pages
        return []

    def _build(self, kind: str, spelling: int) -> dict[str, list[int]]:
        dataset, index = self._dataset, defaultdict(list)
        names = dataset.page_table["name"]
        if kind == "document":
            names = dataset.document_table["name"].take(dataset.page_documents)
        for page, name in enumerate(names.tolist()):
            index[SPELLINGS[spelling](name)].append(page)
        return index


Headers = Mapping[str, Sequence[str]]
"""For each column, the headers that it may have, as `header_word` gives them."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def read_columns(path: Path, required: Headers, optional: Headers) -> list[Row]:
    for _, rows in file_tables(path, path.name):
        lines = list(rows)
        for place, (_, header) in enumerate(lines[:HEADER_ROWS]):
            words = list(map(header_word, header))
            columns = {
                column: words.index(word)
                for column, choices in {**required, **optional}.items()
                for word in reversed(choices)
                if word in words
            }
            if required.keys() <= columns.keys():
                return [
                    Row(
                        line,
                        {c: unescaped(cells[i]) for c, i in columns.items() if i < len(cells)},
                    )
                    for line, cells in lines[place + 1 :]
                    if list(map(header_word, cells)) != words
                ]
    raise InputError(f"{path.name}: expected a CSV with the columns {joined(list(required))}.")
