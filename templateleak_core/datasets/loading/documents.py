"""Work out which document each page belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Ints, in_several
from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed, printable
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.loading.repair import Sheaf

# MERGED: Decide whether image names such as `0001104-3.png` are a document id and a page number.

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


@dataclass(frozen=True)
class Membership:
    """Each page's document name, and what that name proves about pages in other splits."""

    names: pa.Array
    stated: Flags
    """The data set itself gives the id, so it holds across splits."""
    alone: Flags
    """The page is a document of its own."""
    digests: pa.Array | None = None
    """Where each file is a document or part of one: files with equal bytes are the same."""


def assign_documents(
    sheaves: Sequence[Sheaf], names: pa.Array, files: Ints, pattern: str | None, findings: Findings
) -> Membership:
    """By the user's pattern, else by file, else by stated id, else by page numbers in names."""
    nowhere = np.zeros(len(names), bool)
    digests = pa.array([s.digest for s in sheaves]).take(files) if sheaves[0].digest else None
    if pattern:
        found = _by_pattern(names, pattern, findings)
        findings.document_source = f"the pattern {pattern}"
        return Membership(pc.coalesce(found, names), nowhere, _missing(found), digests)
    if digests is not None:
        paths = [PurePosixPath(printable(sheaf.file)) for sheaf in sheaves]
        repeats = Counter(path.name for path in paths)
        titles = pa.array([path.name if repeats[path.name] == 1 else str(path) for path in paths])
        findings.document_source = "files: each one is a document"
        return Membership(titles.take(files), nowhere, ~nowhere, digests)
    stated = pa.concat_arrays([sheaf.documents for sheaf in sheaves])
    stated = pc.if_else(pc.equal(stated, ""), None, stated)
    if stated.null_count < len(stated):
        findings.document_source = "the document ids in the data set"
        return Membership(pc.coalesce(stated, names), ~_missing(stated), _missing(stated))
    inferred = infer_documents(names)
    if inferred is None:
        findings.document_source = "single pages: the names show no convincing page numbers"
        return Membership(names, nowhere, ~nowhere)
    row = int(_missing(inferred).argmin())
    findings.document_source = f"page numbers in names: {names[row]} belongs to {inferred[row]}"
    return Membership(pc.coalesce(inferred, names), nowhere, _missing(inferred))


def tabulate_documents(
    membership: Membership, splits: Ints, repeated: Flags
) -> tuple[pd.DataFrame, Ints]:
    """The table of documents, and each page's row in it.

    Rows are sorted by split and name, so that shuffles do not depend on the order of the files.
    `repeated` marks the pages whose names recur in another split.
    """
    rank = pc.rank(membership.names, tiebreaker="dense").to_numpy().astype(np.int64)
    span = int(rank.max()) + 1
    _, first, documents = np.unique(splits * span + rank, return_index=True, return_inverse=True)
    own = span + np.arange(len(first))
    # Page names that recur in another split suggest that numbering restarts in each split.
    restarted = np.isin(rank[first], rank[repeated])
    separate = ~membership.stated[first] & (membership.alone[first] | restarted)
    identity = np.where(separate, own, rank[first])
    if membership.digests is not None:
        identity = _join_equal_files(identity, documents, membership.digests)
    table = pd.DataFrame(
        {
            "name": pd.Series(membership.names.take(first), dtype="str"),
            "split": splits[first],
            "identity": np.where(in_several(identity, splits[first]), identity, own + len(own)),
        }
    )
    return table, documents


def _join_equal_files(identity: Ints, documents: Ints, digests: pa.Array) -> Ints:
    """Give the lowest of their identities to documents that hold the same file."""
    files = digests.dictionary_encode().indices.to_numpy()
    pages = pd.DataFrame({"stated": identity[documents], "file": files})
    joined = pages["stated"]
    while True:
        lowest = joined.groupby(pages["file"]).transform("min")
        lowest = lowest.groupby(pages["stated"]).transform("min")
        if lowest.equals(joined):
            return joined.groupby(documents).first().to_numpy(np.int64)
        joined = lowest


def _missing(values: pa.Array) -> Flags:
    return np.asarray(values.is_null().to_numpy(zero_copy_only=False))


def _by_pattern(names: pa.Array, pattern: str, findings: Findings) -> pa.Array:
    """The group named `document`, else the first group, else the whole match; null for no match."""
    try:
        parsed = re.compile(pattern)
        group = parsed.groupindex.get("document", min(parsed.groups, 1)) + 1
        # Arrow's RE2 runs over the whole column at once, and in linear time for any pattern.
        whole = f"^(?s:.*?)({pattern})(?s:.*)$"
        found = pc.replace_substring_regex(names, whole, f"\\{group}", max_replacements=-1)
        usable = pc.and_(pc.match_substring_regex(names, pattern), pc.not_equal(found, ""))
    except (re.error, pa.ArrowException) as error:
        raise InputError(f"The document pattern {pattern} cannot be used: {error}.") from error
    unmatched = names.filter(pc.invert(usable))
    if len(unmatched) == len(names):
        raise InputError(
            f"The document pattern {pattern} matches no page name, such as {names[0]}."
        )
    if len(unmatched):
        findings.warnings.append(
            f"The document pattern misses {counted(len(unmatched), 'page')}, each now a document "
            f"of its own: {listed(map(str, unmatched), len(unmatched))}."
        )
    return pc.if_else(usable, found, None)
