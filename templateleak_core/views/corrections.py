"""Corrections in plain sentences."""

from templateleak_core.auditing.result import Audit
from templateleak_core.phrases import counted
from templateleak_core.settings import Correction


def title(result: Audit) -> str:
    applied = sum(map(result.applies, result.settings.corrections.entries))
    return f"These figures include {counted(applied, 'manual correction')}"


def sentence(result: Audit, correction: Correction, private: bool = False) -> str:
    dataset, who = result.dataset, "A reviewer" if private else correction.reviewer
    first, *other = (
        f"{'a page' if private else dataset.page_name(page)} ({dataset.split_name(page)})"
        for page in correction.pages
    )
    action = f"merged the clusters of {first} and {other[0]}" if other else f"split off {first}"
    ignored = "" if result.applies(correction) else " It has no effect here."
    return f"{who} {action} on {correction.made[:10]}.{ignored}"


def listing(result: Audit) -> list[str]:
    """Lines, or none if there is no correction."""
    lines = [sentence(result, entry) for entry in result.settings.corrections.entries]
    return [f"{title(result)}. --no-corrections leaves them out.", *lines] if lines else []
