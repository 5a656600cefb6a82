"""How the rows of tables that were given in memory map to a data set's pages."""

from dataclasses import dataclass

import pandas as pd

from templateleak_core._runtime.arrays import Ints


@dataclass(frozen=True, eq=False)
class GivenRows:
    """The rows of a dict of tables are counted through, in the dict's order.

    Pages are in the order of their first rows. A temporary copy of the tables is deleted with
    this object.
    """

    pages: Ints
    """Each row's page. Only in a table of boxes do rows share one."""
    tables: dict[str, slice]
    """The rows of each table, by its key in the dict. Empty if one table was given."""
    index: pd.Index | None
    """The row labels, if every table was a DataFrame."""
