"""Work out which document each page belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from posixpath import basename, dirname, join
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core._runtime.arrays import Flags, Ints, in_mixed_group
from templateleak_core._runtime.compiled import map_threads
from templateleak_core._runtime.messages import InputError, counted, listed, printable
from templateleak_core.datasets.files.folders import suffix
from templateleak_core.datasets.findings import Findings
from templateleak_core.datasets.loading.repair import Pages

_NUMBERED = (
    r"(?i)^(?P<document>.+?)[-_ ./#]+(?P<marker>(?:page|pg|p)[-_ .]?)?(?P<number>\d{1,4})"
    r"(?:_[a-z]{3,4}\.rf\.[0-9a-z]+)?(?:\.[a-z][a-z0-9]{1,4})?$"
)
"""A page name such as `0001104-3.png` or `lease_page_2.png`, perhaps with Roboflow's suffix."""
_NEARLY_ALL, _BATCH = 0.9, 50_000


@dataclass(frozen=True)
class PageDocuments:
    """Each page's document name, and whether that name identifies the document across splits."""

    names: pa.Array
    is_stated: Flags
    """The data set itself gives the id, so it means the same document in every split."""
    is_standalone: Flags
    """The name is only that of the page or its file, so it proves nothing about other splits."""
    digests: pa.Array | None = None
    """A hash of each page's PDF, or null. None if no page is in a PDF."""


def assign_documents(
    pages: Pages, images: Sequence[str], pattern: str | None, findings: Findings
) -> PageDocuments:
    """Find each page's document by the user's pattern, else by file, stated id or numbered name."""
    files, in_pdf, digests = pages.files, pages.each("digest"), None
    if in_pdf.any():
        digests = pa.array([file.digest for file in files], pa.string()).take(pages.file_indices)
    if pattern:
        found = _by_pattern(pages.names, pattern, findings)
        findings.document_source = f"the pattern {pattern}"
        names = pc.coalesce(found, _distinct_names(pages, images, in_pdf))
        return PageDocuments(names, np.zeros(len(names), bool), _is_null(found), digests)
    stated = pa.concat_arrays([file.documents for file in files])
    stated = pc.if_else(pc.or_(pc.equal(stated, ""), in_pdf), None, stated)
    has_id = ~_is_null(stated)
    in_file = in_pdf | (((pages.frames > 0) | (np.append(pages.frames[1:], 0) > 0)) & ~has_id)
    names, sources = _distinct_names(pages, images, in_file), []
    if in_file.any():
        names = pc.if_else(in_file, _file_titles(pages, images, in_file), names)
        sources.append("files: each one is a document")
    grouped = stated
    if has_id.any():
        sources.append("the document ids in the data set")
    elif not in_file.all():
        numbered = ~in_file & pages.each("numbers_pages")
        inferred = _by_page_numbers(names.filter(numbered)) if numbered.any() else None
        if inferred is None:
            sources.append("single pages: the names show no convincing page numbers")
        else:
            grouped = inferred.take(pa.array(np.cumsum(numbered) - 1, mask=~numbered))
            row = int(_is_null(grouped).argmin())
            sources.append(f"page numbers in names: {names[row]} belongs to {grouped[row]}")
    if len(sources) > 1:
        sources[0] = "files, for PDFs and TIFFs; and otherwise from"
    findings.document_source = " ".join(sources)
    is_stated = has_id & pages.each("documents_are_ids")
    return PageDocuments(pc.coalesce(grouped, names), is_stated, _is_null(grouped), digests)


def _file_titles(pages: Pages, images: Sequence[str], in_file: Flags) -> pa.Array:
    """Return the name of each flagged page's PDF or TIFF, or its path if another has that name."""
    paths = [file.path for file in pages.files]
    codes = np.where(pages.images >= 0, len(paths) + pages.images, pages.file_indices)
    used, rows = np.unique(codes[in_file], return_inverse=True)
    chosen = [printable(paths[k] if k < len(paths) else images[k - len(paths)]) for k in used]
    repeats = Counter(map(basename, set(chosen)))
    titles = pa.array([path if repeats[basename(path)] > 1 else basename(path) for path in chosen])
    return titles.take(pa.array(np.append(rows, 0)[np.cumsum(in_file) - 1], mask=~in_file))


def _distinct_names(pages: Pages, images: Sequence[str], skipped: Flags) -> pa.Array:
    """Return the pages' names, with the folders wherever a split has two pages of one name.

    Pages are one if they have one picture or, with none, are described in one folder.
    """
    if len(pages.names.unique()) == len(pages.names):
        return pages.names
    names, places, paths = pages.names.to_pylist(), [], list[str]()
    for file in pages.files:
        folder = dirname(file.path) if suffix(file.path) else file.path
        columns = file.likely_splits(images), file.images.tolist(), file.image_names.to_pylist()
        for split, image, hint, position in zip(*columns, file.positions.tolist(), strict=True):
            name = names[len(paths)]
            if image >= 0:
                path = printable(images[image])
            elif file.holds_pictures:
                path = f"{printable(file.path)} row {position + 1}"
            else:
                path = hint if "/" in (hint or "") else join(printable(folder), name)
            places.append((split, name))
            paths.append(path)
    table = pd.DataFrame({"place": pd.factorize(pd.Series(places))[0], "path": paths})
    clashes = (table.groupby("place")["path"].transform("nunique") > 1) & ~skipped
    # The whole folder follows, so that the pages of one document are named alike.
    folders = table["path"].map(dirname)
    follows = folders.isin(set(folders[clashes])) & ~pages.each("holds_pictures")
    return pa.array(table["path"].where(clashes | follows, pd.Series(names)).tolist(), pa.string())


def tabulate_documents(
    documents: PageDocuments, splits: Ints, repeated: Flags
) -> tuple[pd.DataFrame, Ints]:
    """Return `Dataset.document_table`, and each page's row in it.

    Rows are sorted by split and name, so that shuffles do not depend on the order of the files.
    `repeated` marks the pages whose names recur in another split.
    """
    rank = pc.rank(documents.names, tiebreaker="dense").to_numpy().astype(np.int64)
    span = int(rank.max()) + 1
    _, first, page_rows = np.unique(splits * span + rank, return_index=True, return_inverse=True)
    unique_ids = span + np.arange(len(first))
    # Page names that recur in another split suggest that numbering restarts in each split.
    restarted = np.isin(rank[first], rank[repeated])
    separate = ~documents.is_stated[first] & (documents.is_standalone[first] | restarted)
    identity = np.where(separate, unique_ids, rank[first])
    if documents.digests is not None:
        identity = _join_equal_files(identity, page_rows, documents.digests)
    identity = np.where(in_mixed_group(identity, splits[first]), identity, unique_ids + len(first))
    names = pd.Series(documents.names.take(first), dtype="str")
    return pd.DataFrame({"name": names, "split": splits[first], "identity": identity}), page_rows


def _join_equal_files(identity: Ints, page_rows: Ints, digests: pa.Array) -> Ints:
    """Give documents that hold the same file one identity, the lowest of those that they have."""
    files = digests.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)
    files = np.where(files >= 0, files, -1 - page_rows)
    pages = pd.DataFrame({"stated": identity[page_rows], "file": files})
    joined = pages["stated"]
    while True:
        lowest = joined.groupby(pages["file"]).transform("min")
        lowest = lowest.groupby(pages["stated"]).transform("min")
        if lowest.equals(joined):
            return joined.groupby(page_rows).first().to_numpy(np.int64)
        joined = lowest


def _by_pattern(names: pa.Array, pattern: str, findings: Findings) -> pa.Array:
    """Return each name's `document` group, else its first group, else the whole match, or null."""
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


def _by_page_numbers(names: pa.Array) -> pa.Array | None:
    """Return each name's document (null with no page number), or None if that is unconvincing.

    Numbered names are more often a running count (`invoice-1` … `invoice-500`) than pages. Pages
    look different: many stems, each with a short, unbroken run of numbers from 0 or 1. The less the
    stems look like ids, the more of that evidence it takes.
    """
    parts = _parse_names(names)
    matched = parts.drop_null()
    if not len(matched):
        return None
    says_page = _true_share(pc.not_equal(matched.field("marker"), "")) >= _NEARLY_ALL
    if len(matched) < (0.5 if says_page else _NEARLY_ALL) * len(names):
        return None
    stems = matched.field("document").dictionary_encode()
    numbers = pd.Series(matched.field("number").cast(pa.int32()).to_numpy())
    runs = numbers.groupby(stems.indices.to_numpy()).agg(["min", "max", "count"])
    if len(runs) < 2 or (runs["min"] == runs["max"]).all():
        return None
    last_page = runs["max"].median()
    unbroken = ((runs["min"] <= 1) & (runs["count"] > runs["max"] - runs["min"])).mean()

    def stems_match(pattern: str) -> bool:
        return _true_share(pc.match_substring_regex(stems.dictionary, pattern)) >= _NEARLY_ALL

    if says_page:
        convincing = True
    elif stems_match(r"\d{6}|[0-9a-f]{12}"):
        convincing = last_page <= 50
    elif stems_match(r"\d"):
        convincing = last_page <= 12 and unbroken >= 0.6
    else:
        convincing = len(runs) >= 5 and last_page <= 6 and unbroken >= 0.8
    return pc.struct_field(parts, "document") if convincing else None


def _parse_names(names: pa.Array) -> pa.Array:
    """Return the groups of `_NUMBERED`. Capturing is slow, so simple names are split instead."""
    for separator in "-_":
        simple = rf"^[^-_ ./#\n]+{separator}[0-9]{{1,4}}\.[a-z]{{3,4}}$"
        if all(pc.all(pc.match_substring_regex(n, simple)).as_py() for n in (names[:1], names)):
            halves = pc.split_pattern(names, separator)
            numbers = pc.ascii_rtrim(pc.list_element(halves, 1), f".{ascii_lowercase}")
            columns = pc.list_element(halves, 0), pa.repeat("", len(names)), numbers
            return pa.StructArray.from_arrays(columns, ["document", "marker", "number"])
    batches = [names[start : start + _BATCH] for start in range(0, len(names), _BATCH)]
    return pa.concat_arrays([*map_threads(partial(pc.extract_regex, pattern=_NUMBERED), batches)])


def _true_share(flags: pa.Array) -> float:
    return float(pc.sum(flags).as_py() / len(flags))


def _is_null(values: pa.Array) -> Flags:
    return np.asarray(values.is_null().to_numpy(zero_copy_only=False))
