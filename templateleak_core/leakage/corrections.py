"""Save and read a user's corrections to clusters. They name pages, so hold under every signal."""

from templateleak_core._runtime import workspace
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.identity import find_pages, page_id
from templateleak_core.similarity.settings import Correction, Corrections


def saved_corrections(dataset: Dataset) -> Corrections:
    """Return a data set's corrections. An unreadable workspace sets `problem`, and is no error."""
    if not workspace.exists():
        return Corrections()
    try:
        query = "SELECT id, first, second, reviewer, made FROM corrections ORDER BY made, id"
        rows = workspace.execute(query)
    except InputError as error:
        return Corrections(problem=f"No saved correction is applied. {error}")
    found = find_pages(dataset, (text for row in rows for text in row[1:3] if text))
    return Corrections(
        tuple(
            Correction(number, found[first], found.get(second), reviewer, made)
            for number, first, second, reviewer, made in rows
            if first in found and (second is None or second in found)
        )
    )


def save_correction(dataset: Dataset, page: int, other: int | None, reviewer: str) -> None:
    """Save a merge of two pages' clusters or, if `other` is None, split `page` off its cluster.

    Repeating the latest correction saves nothing, so a second click does no harm.
    """
    latest = saved_corrections(dataset).entries[-1:]
    if any({entry.page, entry.other} == {page, other} for entry in latest):
        return
    ids = page_id(dataset, page), None if other is None else page_id(dataset, other)
    insert = "INSERT INTO corrections (first, second, reviewer, made) VALUES (?, ?, ?, ?)"
    # An imported correction may come from a clock that is ahead, and this one has to follow it.
    made = max([workspace.now(), *(entry.made for entry in latest)])
    workspace.execute(insert, *ids, reviewer, made)


def withdraw_correction(correction: Correction) -> None:
    workspace.execute("DELETE FROM corrections WHERE id = ?", correction.id)
