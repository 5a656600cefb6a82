"""Take the pages' splits from a table if there is one, and else from the data set itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from templateleak_core.arrays import Ints
from templateleak_core.dataset import Findings
from templateleak_core.loading.documents import Membership
from templateleak_core.loading.repair import Sheaf
from templateleak_core.loading.split_table import rows_by_old_split, splits_from_table
from templateleak_core.loading.splits import number_splits, parts_from_files

if TYPE_CHECKING:
    from templateleak_core.loading.load import Plan


def assign_splits(
    plan: "Plan",
    membership: Membership,
    names: pa.Array,
    sheaves: Sequence[Sheaf],
    files: Ints,
    findings: Findings,
) -> tuple[tuple[str, ...], Ints]:
    """The splits' names, and each page's index into them."""

    def own(findings: Findings) -> tuple[tuple[str, ...], Ints]:
        parts, rows = parts_from_files(sheaves, files, plan.source.root, plan.images, findings)
        return number_splits(parts, rows, plan.split_names, findings)

    if (table := plan.split_table) is None:
        return own(findings)
    known = rows_by_old_split(table)
    if len({name for name, _ in known}) < len(known):  # Only the old split tells those apart.
        splits, rows = own(Findings())
        pages = zip(names.to_pylist(), membership.names.to_pylist(), rows.tolist(), strict=True)
        found = [known.get((page, splits[r])) or known.get((d, splits[r])) for page, d, r in pages]
        if all(found):
            findings.split_source = f"the file {table.name}"
            rows, distinct = pd.factorize(pd.Series(found))
            return number_splits([(label, label) for label in distinct], rows, {}, findings)
    labels, rows = _table_splits(table, membership, names, sheaves, files, findings)
    return number_splits([(label, label) for label in labels], rows, plan.split_names, findings)


def _table_splits(
    table: Path,
    membership: Membership,
    names: pa.Array,
    sheaves: Sequence[Sheaf],
    files: Ints,
    findings: Findings,
) -> tuple[list[str], Ints]:
    """The splits that the table gives, and each page's index into them."""
    encoded = membership.names.dictionary_encode()
    rows = encoded.indices.to_numpy().astype(np.int64)
    aliases = [(name,) for name in encoded.dictionary.to_pylist()]
    if membership.digests is not None:
        first = np.unique(rows, return_index=True)[1]
        aliases = [
            (*alias, sheaves[files[page]].file) for alias, page in zip(aliases, first, strict=True)
        ]
    labels, by_page = splits_from_table(table, aliases, names.to_pylist, findings)
    return labels, np.arange(len(names)) if by_page else rows
