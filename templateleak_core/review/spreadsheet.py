"""Read named columns from a table that a person has made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from templateleak_core.errors import InputError
from templateleak_core.formats.tables import HEADER_ROWS, file_tables, header_word
from templateleak_core.phrases import joined
from templateleak_core.workspace.csv_files import unescaped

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
