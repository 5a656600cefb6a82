"""Put raw predictions into the terms of the split that is scored, and record how."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from templateleak_core.errors import InputError
from templateleak_core.phrases import counted, listed
from templateleak_core.predictions import checks
from templateleak_core.predictions.classes import LEFT_OUT, ClassMatch, match_classes
from templateleak_core.predictions.pages import AMBIGUOUS, UNKNOWN, PageMatch, match_pages
from templateleak_core.predictions.raw import COCO, MODEL, ULTRALYTICS, RawPredictions
from templateleak_core.scoring.hits import Detections
from templateleak_core.scoring.truth import Truth
from templateleak_core.settings import PAGE_MATCHES


@dataclass(frozen=True)
class Choices:
    """What the user has set in place of the mapping that would be worked out."""

    pages: str | None = None
    classes: tuple[tuple[str, str | None], ...] = ()
    """A predicted id or name, and its class in the data set, or None to leave it out."""

    def __post_init__(self) -> None:
        if self.pages not in (None, *PAGE_MATCHES):
            raise InputError(f"Pages are matched by {', '.join(PAGE_MATCHES)}, not {self.pages!r}.")


@dataclass(frozen=True, eq=False)
class Predictions:
    detections: Detections = field(repr=False)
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


def map_predictions(
    raw: RawPredictions, truth: Truth, choices: Choices, *, keep_unknown: bool = False
) -> Predictions:
    """With `keep_unknown`, an unmatched predicted class i becomes `len(dataset.classes) + i`."""
    dataset, split = truth.dataset, truth.split
    if raw.kind == MODEL:  # Its keys are the places of the split's pages.
        found = PageMatch("position", np.array(raw.page_keys, np.int64))
    else:
        found = match_pages(raw, dataset, split, choices.pages)
    if raw.page_keys and not found.count:
        raise InputError(_no_page_matches(raw, truth, choices.pages))

    pages = found.pages[raw.box_pages]
    rows = np.flatnonzero(pages >= 0)
    # Each page's scale: 1, unless the file has its own idea of the page's size.
    with np.errstate(divide="ignore"):
        scales = truth.sizes[np.maximum(found.pages, 0)] / raw.frames
    scales[~(np.isfinite(scales) & (scales > 0)).all(axis=1)] = 1
    xywh = raw.xywh[rows]
    if (scales != 1).any():
        xywh *= np.tile(scales, 2)[raw.box_pages[rows]]
    inverted = int((xywh[:, 2:] < 0).any(axis=1).sum())
    if inverted:
        xywh[:, :2] += np.minimum(xywh[:, 2:], 0)
        xywh[:, 2:] = np.abs(xywh[:, 2:])
    placed = Detections(pages[rows], xywh, raw.scores[rows], raw.box_classes[rows])
    raw = replace(raw, kind=_dialect(raw, found, placed, truth))
    classes = match_classes(raw, dataset, split, dict(choices.classes))

    warnings = [
        *raw.warnings,
        *_page_warnings(raw, found, split),
        *checks.class_warnings(placed, classes, truth),
        *checks.box_warnings(placed, truth, imported=raw.kind != MODEL),
    ]
    predicted = {*raw.class_ids, *raw.class_names.values()}
    if unused := [key for key, _ in choices.classes if key not in predicted]:
        known = [match.name or match.id for match in classes]
        warnings.append(
            f"The class map's {listed(unused, len(unused))} had no effect: the predicted classes "
            f"are {listed(known, len(known)) or 'none'}."
        )
    if inverted:
        warnings.append(f"{counted(inverted, 'box')} of negative width or height turned round.")
    indices = np.array([match.index for match in classes], np.int64)[placed.classes]
    if keep_unknown:
        indices = np.where(indices < 0, len(dataset.classes) + placed.classes, indices)
    detections = replace(placed, classes=indices)
    return Predictions(
        detections=detections[indices >= 0] if (indices < 0).any() else detections,
        kind=raw.kind,
        page_method=found.method,
        matched_pages=found.count,
        unmatched_pages=len(raw.page_keys) - found.count,
        classes=tuple(sorted(classes, key=lambda match: (len(match.id), match.id))),
        warnings=tuple(warnings),
    )


def _dialect(raw: RawPredictions, found: PageMatch, placed: Detections, truth: Truth) -> str:
    """Tell COCO results from ultralytics' JSON, which numbers classes its own way."""
    if raw.kind not in (COCO, ULTRALYTICS):
        return raw.kind
    if raw.class_names or not all(i.isdecimal() and int(i) > 0 for i in raw.class_ids):
        return COCO
    if raw.kind == COCO:  # Older versions of ultralytics write no file_name.
        return ULTRALYTICS if found.method == "stem" else COCO
    if (match_pages(raw, truth.dataset, truth.split, "id").pages != found.pages).any():
        return ULTRALYTICS
    # Images that are named by their ids look the same in both, so the boxes have to decide.
    votes = checks.class_votes(placed, len(raw.class_ids), truth)

    def agreement(kind: str) -> int:
        classes = match_classes(replace(raw, kind=kind), truth.dataset, truth.split, {})
        return checks.agreeing(votes, [match.index for match in classes])

    return max((COCO, ULTRALYTICS), key=agreement)


def _no_page_matches(raw: RawPredictions, truth: Truth, method: str | None) -> str:
    dataset = truth.dataset
    start = (
        f"{raw.source}: none of its {counted(len(raw.page_keys), 'page')}, such as "
        f"{raw.page_names[0] or raw.page_keys[0]}, matches one page of the {truth.split} split by "
        f"{method or 'id, name or stem'}."
    )
    for split in dataset.splits:
        if match_pages(raw, dataset, split, method).count:
            return f"{start} They look like predictions for the {split} split."
    return f"{start} Its pages have names such as {dataset.page_name(int(truth.pages[0]))}."


def _page_warnings(raw: RawPredictions, found: PageMatch, split: str) -> list[str]:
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
            "matched too, so their boxes are scored together."
        )
    if found.doubt:
        warnings.append(
            f"Pages are matched by {found.method}, but {found.doubt}. If the score is too low, "
            "check the mapping."
        )
    return warnings
