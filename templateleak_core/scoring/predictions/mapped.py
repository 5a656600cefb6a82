"""The record of how a model's predictions were matched to a split's pages and classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.scoring.predictions.classes import LEFT_OUT, ClassMatch
from templateleak_core.scoring.predictions.pages import AMBIGUOUS, UNKNOWN, PageMatch, match_pages
from templateleak_core.scoring.predictions.raw import MODEL, Raw


@dataclass(frozen=True, eq=False)
class Mapped:
    kind: str
    page_method: str
    matched_pages: int
    unmatched_pages: int
    classes: tuple[ClassMatch, ...]
    warnings: tuple[str, ...]

    def to_dict(self, class_names: tuple[str, ...]) -> dict[str, Any]:
        return {
            "format": self.kind,
            "pages_by": self.page_method,
            "matched_pages": self.matched_pages,
            "unmatched_pages": self.unmatched_pages,
            "classes": [
                {
                    "id": match.id,
                    "name": match.name,
                    "class": None if match.index == LEFT_OUT else class_names[match.index],
                    "by": match.method,
                }
                for match in self.classes
            ],
        }


def find_pages(raw: Raw, dataset: Dataset, split: str, method: str | None) -> PageMatch:
    """It is an error if none is found."""
    if raw.kind == MODEL:  # Its keys are the places of the split's pages.
        return PageMatch("position", np.array(raw.page_keys, np.int64))
    found = match_pages(raw, dataset, split, method)
    if raw.page_keys and not found.count:
        raise InputError(_no_page_matches(raw, dataset, split, method))
    return found


def _no_page_matches(raw: Raw, dataset: Dataset, split: str, method: str | None) -> str:
    start = (
        f"{raw.source}: none of its {counted(len(raw.page_keys), 'page')}, such as "
        f"{raw.page_names[0] or raw.page_keys[0]}, matches one page of the {split} split by "
        f"{method or 'id, name or stem'}."
    )
    for other in dataset.splits:
        if match_pages(raw, dataset, other, method).count:
            return f"{start} They look like predictions for the {other} split."
    example = dataset.page_name(int(dataset.split_pages(split)[0]))
    return f"{start} Its pages have names such as {example}."


def page_warnings(raw: Raw, found: PageMatch, split: str) -> list[str]:
    warnings = []
    for code, cause in ((UNKNOWN, "no page"), (AMBIGUOUS, "more than one page")):
        if len(keys := np.flatnonzero(found.pages == code)):
            examples = listed(
                (raw.page_names[key] or raw.page_keys[key] for key in keys), len(keys)
            )
            warnings.append(
                f"{counted(len(keys), 'unmatched page')} left out, fitting {cause} of the {split} "
                f"split by {found.method}: {examples}."
            )
    if repeated := found.count - len(np.unique(found.pages[found.pages >= 0])):
        warnings.append(
            f"{counted(repeated, 'page')} in the predictions matched a page that another had "
            "matched too, so they are scored together."
        )
    if found.doubt:
        warnings.append(
            f"Pages are matched by {found.method}, but {found.doubt}. If the score is too low, "
            "check the mapping."
        )
    return warnings
