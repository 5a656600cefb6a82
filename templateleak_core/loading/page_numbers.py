"""Decide whether image names such as `0001104-3.png` are a document id and a page number."""

from string import ascii_lowercase

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core.compiled import map_threads

_NUMBERED = (
    r"(?i)^(?P<document>.+?)[-_ ./#]+(?P<marker>(?:page|pg|p)[-_ .]?)?(?P<number>\d{1,4})"
    r"(?:_[a-z]{3,4}\.rf\.[0-9a-z]+)?(?:\.[a-z][a-z0-9]{1,4})?$"
)
_NEARLY_ALL, _PIECE = 0.9, 50_000


def infer_documents(names: pa.Array) -> pa.Array | None:
    """Each name's document (null where it has no page number), or None if that is unconvincing.

    Numbered names are more often a running count (`invoice-1` … `invoice-500`) than pages. Pages
    look different: many stems, each with a short, unbroken run of numbers from 0 or 1. The
    plainer the stems, the more of that evidence it takes.
    """
    parts = _parts(names)
    matched = parts.drop_null()
    if not len(matched):
        return None
    marked = _share(pc.not_equal(matched.field("marker"), "")) >= _NEARLY_ALL
    if len(matched) < (0.5 if marked else _NEARLY_ALL) * len(names):
        return None
    stems = matched.field("document").dictionary_encode()
    numbers = pd.Series(matched.field("number").cast(pa.int32()).to_numpy())
    runs = numbers.groupby(stems.indices.to_numpy()).agg(["min", "max", "count"])
    if len(runs) < 2 or (runs["min"] == runs["max"]).all():
        return None
    last_page = runs["max"].median()
    complete = ((runs["min"] <= 1) & (runs["count"] > runs["max"] - runs["min"])).mean()

    def stems_match(pattern: str) -> bool:
        return _share(pc.match_substring_regex(stems.dictionary, pattern)) >= _NEARLY_ALL

    if marked:
        convincing = True
    elif stems_match(r"\d{6}|[0-9a-f]{12}"):
        convincing = last_page <= 50
    elif stems_match(r"\d"):
        convincing = last_page <= 12 and complete >= 0.6
    else:
        convincing = len(runs) >= 5 and last_page <= 6 and complete >= 0.8
    return pc.struct_field(parts, "document") if convincing else None


def _parts(names: pa.Array) -> pa.Array:
    """The groups of `_NUMBERED`. Capturing them is slow, so plain names are cut up instead."""
    for separator in "-_":
        plain = rf"^[^-_ ./#\n]+{separator}[0-9]{{1,4}}\.[a-z]{{3,4}}$"
        if all(pc.all(pc.match_substring_regex(own, plain)).as_py() for own in (names[:1], names)):
            halves = pc.split_pattern(names, separator)
            numbers = pc.ascii_rtrim(pc.list_element(halves, 1), f".{ascii_lowercase}")
            columns = pc.list_element(halves, 0), pa.repeat("", len(names)), numbers
            return pa.StructArray.from_arrays(columns, ["document", "marker", "number"])
    pieces = [names[start : start + _PIECE] for start in range(0, len(names), _PIECE)]
    return pa.concat_arrays([*map_threads(lambda own: pc.extract_regex(own, _NUMBERED), pieces)])


def _share(flags: pa.Array) -> float:
    return float(pc.sum(flags).as_py() / len(flags))
