"""Save whether a user has confirmed or dismissed a conflict. It holds under any τ or signal."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from templateleak_core._runtime import workspace
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.conflicts.conflict import Conflict
from templateleak_core.leakage.identity import find_pages, page_id

CONFIRMED, DISMISSED = "confirmed", "dismissed"
_SAME_PLACE = 0.008
"""A missing box's place comes from a sibling, so it can move a little when the siblings change."""


class _Saved(NamedTuple):
    row: int
    x: float
    y: float
    decision: str


def saved_decisions(dataset: Dataset, conflicts: Sequence[Conflict]) -> list[str]:
    """Return each conflict's decision, or "" if it has none."""
    return [found[-1].decision if found else "" for found in _saved(dataset, conflicts)]


def save_decision(dataset: Dataset, conflict: Conflict, decision: str, reviewer: str) -> None:
    """Replace the conflict's decision. An empty one opens it again."""
    (earlier,) = _saved(dataset, [conflict])
    subject = page_id(dataset, conflict.page), conflict.kind, conflict.label, conflict.found
    with workspace.transaction() as connection:
        connection.executemany(
            "DELETE FROM conflict_decisions WHERE id = ?", [e[:1] for e in earlier]
        )
        if decision:
            connection.execute(
                "INSERT INTO conflict_decisions (page, kind, label, value, x, y, decision, "
                "reviewer, made) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*subject, *_centre(conflict), decision, reviewer, workspace.now()),
            )


def _saved(dataset: Dataset, conflicts: Sequence[Conflict]) -> list[list[_Saved]]:
    query = (
        "SELECT page, kind, label, value, id, x, y, decision FROM conflict_decisions ORDER BY id"
    )
    rows = workspace.execute(query) if workspace.exists() else []
    pages, saved = find_pages(dataset, (row[0] for row in rows)), defaultdict(list)
    for row in rows:
        saved[pages.get(row[0]), *row[1:4]].append(_Saved(*row[4:]))

    def of(conflict: Conflict) -> list[_Saved]:
        x, y = _centre(conflict)
        found = saved.get((conflict.page, conflict.kind, conflict.label, conflict.found), ())
        return [s for s in found if abs(s.x - x) <= _SAME_PLACE and abs(s.y - y) <= _SAME_PLACE]

    return list(map(of, conflicts))


def _centre(conflict: Conflict) -> tuple[float, float]:
    if conflict.box is None or not conflict.is_about_a_box:
        return -1.0, -1.0
    left, top, width, height = conflict.box
    return left + width / 2, top + height / 2
