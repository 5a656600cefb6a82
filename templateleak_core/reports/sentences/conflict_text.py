"""Sentences about label conflicts."""

from collections import Counter

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.conflicts import conflict as kinds
from templateleak_core.leakage.conflicts.conflict import Conflict
from templateleak_core.leakage.conflicts.decisions import CONFIRMED, DISMISSED
from templateleak_core.leakage.conflicts.finder import Conflicts

KINDS = {
    kinds.MISSING_BOX: "Missing box",
    kinds.EXTRA_BOX: "Extra box",
    kinds.OTHER_CLASS: "Other class",
    kinds.MISSING_FIELD: "Missing field",
    kinds.FIELD_DIFFERS: "Field differs",
}


def headline(result: Conflicts) -> str:
    """Count the conflicts that have not been dismissed."""
    decisions = result.decisions()
    pages = [c.page for c, d in zip(result.found, decisions, strict=True) if d != DISMISSED]
    if pages:
        return f"{counted(len(pages), 'label conflict')} on {counted(len(set(pages)), 'page')}."
    if decisions:
        return "Every label conflict has been dismissed."
    if not result.checked_pages:
        return "No two labelled pages share a template, so no labels could be compared."
    return f"No label conflict was found on {counted(result.checked_pages, 'page')}."


def coverage(result: Conflicts) -> str:
    """Say which pages could be checked, and what has been decided."""
    total, decided = int(result.audit.dataset.labelled_pages.sum()), Counter(result.decisions())
    sentence = (
        f"{result.checked_pages:,} of {counted(total, 'labelled page')} have siblings, which are "
        "other pages of their template, and only those can be checked."
    )
    if decided[CONFIRMED] or decided[DISMISSED]:
        sentence += f" {decided[CONFIRMED]:,} confirmed, {decided[DISMISSED]:,} dismissed."
    return sentence


def describe(conflict: Conflict) -> str:
    count, label = len(conflict.siblings), conflict.label
    siblings = f"{counted(count, 'sibling')} {'has' if count == 1 else 'have'}"
    return {
        kinds.MISSING_BOX: f"This page lacks a box of class {label} that {siblings}.",
        kinds.EXTRA_BOX: f"This page has a box of class {label} where {siblings} none.",
        kinds.OTHER_CLASS: f"This box is {conflict.found}, where {siblings} {conflict.expected}.",
        kinds.MISSING_FIELD: f"This page has no {label}, where {siblings} "
        + (f"“{conflict.expected}”." if conflict.expected else "one."),
        kinds.FIELD_DIFFERS: f"This page's {label} differs from the one that {siblings}.",
    }[conflict.kind]
