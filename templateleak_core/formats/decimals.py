"""Numbers in a table whose decimal mark is not known."""

import re
from collections.abc import Callable, Iterable

from templateleak_core.errors import InputError
from templateleak_core.formats.text import as_number

_GROUPING = re.compile(r"[\s'’]")
_THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}


def number_reader(cells: Iterable[tuple[int, str]], name: str) -> Callable[[str], float]:
    """Settles from all the numbered cells whether `1,250` is about one or over a thousand."""
    evidence: dict[str, int] = {}
    doubtful: tuple[int, str] | None = None
    dotted, whole = list[tuple[int, str]](), False
    for line, cell in cells:
        whole = whole or (cell.isdecimal() and len(cell) > 2)
        mark = max(",.", key=cell.rfind)
        if mark not in cell or not cell[-1].isdigit():
            continue
        if not _THOUSANDS[mark].fullmatch(cell):
            evidence.setdefault(mark, line)
        elif mark == ",":
            doubtful = doubtful or (line, cell)
        else:
            dotted.append((line, cell))
    # 12.500 beside 310.250 is three decimals. 1.300 and 2.480 beside 640 are probably thousands.
    if whole and dotted and all(len(cell) == 5 for _, cell in dotted):
        doubtful = doubtful or dotted[0]
    if doubtful and not evidence:
        raise InputError(
            f"{name}, line {doubtful[0]}: {doubtful[1]} could have a decimal mark or a thousands "
            "separator. Save the numbers with a decimal point and no separator."
        )

    def read(cell: str) -> float:
        cell = _GROUPING.sub("", cell).replace("−", "-")
        mark = max(",.", key=cell.rfind)
        if _THOUSANDS[mark].fullmatch(cell) and evidence and mark not in evidence:
            return as_number(cell.replace(mark, ""))
        other = "." if mark == "," else ","
        return as_number(cell.replace(other, "").replace(",", "."))

    return read
