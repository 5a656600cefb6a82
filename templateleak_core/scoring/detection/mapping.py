"""Map a detector's raw predictions to the pages, units and classes of the split that is scored."""

from dataclasses import dataclass, field, replace

import numpy as np

from templateleak_core._runtime.messages import counted, listed
from templateleak_core.scoring.detection import checks
from templateleak_core.scoring.detection.checks import read_corners
from templateleak_core.scoring.detection.truth import BoxTruth, Detections
from templateleak_core.scoring.predictions.mapping import (
    MappedPredictions,
    PageMatch,
    find_pages,
    match_classes,
    match_pages,
    page_warnings,
)
from templateleak_core.scoring.predictions.raw import (
    COCO,
    JOB,
    ULTRALYTICS,
    MappingChoices,
    RawDetections,
)


@dataclass(frozen=True, eq=False)
class MappedDetections(MappedPredictions):
    detections: Detections = field(repr=False)


def map_detections(
    raw: RawDetections, truth: BoxTruth, choices: MappingChoices, *, keep_unknown: bool = False
) -> MappedDetections:
    """Scale and repair the boxes, map their pages and classes, and gather warnings.

    With `keep_unknown`, an unmatched class i is not dropped but becomes `len(dataset.classes) + i`.
    """
    dataset, split = truth.dataset, truth.split
    found = find_pages(raw, dataset, split, choices.pages)
    pages = found.pages[raw.box_pages]
    rows = np.flatnonzero(pages >= 0)
    # Each page's scale: 1, unless the file gives another size for the page.
    with np.errstate(divide="ignore"):
        scales = truth.sizes[np.maximum(found.pages, 0)] / raw.frames
    scales[~(np.isfinite(scales) & (scales > 0)).all(axis=1)] = 1
    xywh = raw.xywh[rows]
    if (scales != 1).any():
        xywh *= np.tile(scales, 2)[raw.box_pages[rows]]
    placed = Detections(pages[rows], xywh, raw.scores[rows], raw.box_classes[rows])
    corner_warnings: list[str] = []
    if raw.kind in (COCO, ULTRALYTICS):
        placed, corner_warnings = read_corners(placed, truth)
    xywh = placed.xywh
    inverted = int((xywh[:, 2:] < 0).any(axis=1).sum())
    if inverted:
        xywh[:, :2] += np.minimum(xywh[:, 2:], 0)
        xywh[:, 2:] = np.abs(xywh[:, 2:])
    raw = replace(raw, kind=_dialect(raw, found, placed, truth))
    classes = match_classes(raw, dataset, split, dict(choices.classes))

    warnings = [
        *corner_warnings,
        *raw.warnings,
        *page_warnings(raw, found, split),
        *checks.class_warnings(placed, classes, truth),
        *checks.box_warnings(placed, truth, imported=raw.kind != JOB),
    ]
    predicted = {*raw.class_ids, *raw.class_names.values()}
    if unused := [key for key, _ in choices.classes if key not in predicted]:
        known = [match.name or match.id for match in classes]
        warnings.append(
            f"The class map's {listed(unused)} had no effect: the predicted classes "
            f"are {listed(known) or 'none'}."
        )
    if inverted:
        warnings.append(f"Repaired {counted(inverted, 'box')} of negative width or height.")
    indices = np.array([match.index for match in classes], np.int64)[placed.classes]
    if keep_unknown:
        indices = np.where(indices < 0, len(dataset.classes) + placed.classes, indices)
    detections = replace(placed, classes=indices)
    return MappedDetections(
        detections=detections[indices >= 0] if (indices < 0).any() else detections,
        kind=raw.kind,
        page_method=found.method,
        matched_pages=found.count,
        unmatched_pages=len(raw.page_keys) - found.count,
        classes=tuple(sorted(classes, key=lambda match: (len(match.id), match.id))),
        warnings=tuple(warnings),
    )


def _dialect(raw: RawDetections, found: PageMatch, placed: Detections, truth: BoxTruth) -> str:
    """Tell COCO results from ultralytics' JSON, which numbers classes by position and not by id."""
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
