"""The grouping and the τ that were last chosen for each data set in the dashboard."""

from templateleak_core.settings import Grouping
from templateleak_core.workspace import database

_COLUMNS = "tau, signal, bins, method, verify, field, linkage"


def saved_grouping(data: str) -> tuple[Grouping, float] | None:
    """Return the grouping and τ of the data set with this full path or id, if it has any."""
    if not database.exists():
        return None
    with database.transaction() as saved:
        row = saved.execute(f"SELECT {_COLUMNS} FROM groupings WHERE data = ?", (data,)).fetchone()
    if row is None:
        return None
    tau, signal, bins, method, verify, field, linkage = row
    return Grouping(signal, bins, method, bool(verify), field, linkage), tau


def save_grouping(data: str, grouping: Grouping, tau: float) -> None:
    own = grouping
    with database.transaction() as saved:
        saved.execute(
            f"INSERT OR REPLACE INTO groupings (data, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (data, tau, own.signal, own.bins, own.method, own.verify, own.field, own.linkage),
        )


def forget_grouping(data: str) -> None:
    if database.exists():
        with database.transaction() as saved:
            saved.execute("DELETE FROM groupings WHERE data = ?", (data,))
