"""Work out which document each page belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from templateleak_core.arrays import Flags, Ints
from templateleak_core.dataset import Findings
from templateleak_core.errors import InputError
from templateleak_core.formats.text import printable
from templateleak_core.loading.page_numbers import infer_documents
from templateleak_core.loading.repair import Sheaf
from templateleak_core.phrases import counted, listed


@dataclass(frozen=True)
class Membership:
    """Each page's document name, and what that name proves about pages in other splits."""

    names: pa.Array
    stated: Flags
    """The data set itself gives the id, so it holds across splits."""
    alone: Flags
    """The page is a document of its own."""
    digests: pa.Array | None = None
    """Where files are documents: equal bytes, not equal names, make two of them the same."""


def assign_documents(
    sheaves: Sequence[Sheaf], names: pa.Array, files: Ints, pattern: str | None, findings: Findings
) -> Membership:
    """By the user's pattern, else by file, else by stated id, else by page numbers in names."""
    nowhere = np.zeros(len(names), bool)
    if pattern:
        found = _by_pattern(names, pattern, findings)
        findings.document_source = f"the pattern {pattern}"
        return Membership(pc.coalesce(found, names), nowhere, _missing(found))
    if sheaves[0].digest:
        paths = [PurePosixPath(printable(sheaf.file)) for sheaf in sheaves]
        repeats = Counter(path.name for path in paths)
        titles = pa.array([path.name if repeats[path.name] == 1 else str(path) for path in paths])
        findings.document_source = "files: each one is a document"
        digests = pa.array([sheaf.digest for sheaf in sheaves])
        return Membership(titles.take(files), nowhere, nowhere, digests.take(files))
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
    membership: Membership, names: pa.Array, splits: Ints, findings: Findings
) -> tuple[pd.DataFrame, Ints]:
    """The table of documents, and each page's row in it.

    Rows are sorted by split and name, so that shuffles do not depend on the order of the files.
    """
    rank = pc.rank(membership.names, tiebreaker="dense").to_numpy().astype(np.int64)
    span = int(rank.max()) + 1
    _, first, documents = np.unique(splits * span + rank, return_index=True, return_inverse=True)
    identity = rank[first]
    repeated = _in_several_splits(pd.factorize(pd.Series(names, dtype="str"))[0], splits)
    if repeated.any():
        repeats = names.filter(repeated).unique()
        examples = listed((str(name) for name in repeats), len(repeats))
        findings.warnings.append(
            f"{counted(len(repeats), 'page name')} found in more than one split: {examples}. "
            "A name alone does not make two pages the same document."
        )
    if membership.digests is not None:
        identity = membership.digests.take(first).dictionary_encode().indices.to_numpy()
        separate = np.zeros(len(first), bool)
    else:
        # Page names that recur in another split suggest that numbering restarts in each split.
        restarted = np.isin(identity, rank[repeated])
        separate = ~membership.stated[first] & (membership.alone[first] | restarted)
    separate |= ~_in_several_splits(identity, splits[first])
    table = pd.DataFrame(
        {
            "name": pd.Series(membership.names.take(first), dtype="str"),
            "split": splits[first],
            "identity": np.where(separate, span + np.arange(len(first)), identity),
        }
    )
    return table, documents


def _in_several_splits(groups: Ints, splits: Ints) -> Flags:
    any_split = np.zeros(int(groups.max()) + 1, np.int64)
    any_split[groups] = splits
    mixed = np.zeros(len(any_split), bool)
    mixed[groups[any_split[groups] != splits]] = True
    return mixed[groups]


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
