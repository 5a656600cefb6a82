"""Signs that predictions would get a wrong score through no fault of the model.

Here a detection's class is still its index among the predicted classes.
"""

from collections.abc import Sequence

import numpy as np

from templateleak_core.phrases import counted, listed
from templateleak_core.predictions.classes import LEFT_OUT, ClassMatch
from templateleak_core.scoring.hits import Detections, closest_classes
from templateleak_core.scoring.truth import Truth

HIGH_CUT = 0.1
_SAMPLE, _ENOUGH = 20_000, 10


def class_warnings(found: Detections, classes: Sequence[ClassMatch], truth: Truth) -> list[str]:
    warnings = []
    boxes = np.bincount(found.classes, minlength=len(classes))
    lost = [i for i, match in enumerate(classes) if match.method == "none" and boxes[i]]
    if lost:
        names = listed((classes[i].name or f"id {classes[i].id}" for i in lost), len(lost))
        warnings.append(
            f"{counted(int(boxes[lost].sum()), 'box')} not scored, of a class that the data set "
            f"does not have: {names}."
        )
    guessed = [match.name for match in classes if match.name and match.method in ("id", "position")]
    if guessed:
        warnings.append(
            f"The data set has no class named {listed(guessed, len(guessed))}, so numbers were "
            "matched instead. Check the mapping."
        )
    if shifted := _shifted(found, classes, truth):
        warnings.append(
            f"Class ids look off by one: the boxes fit the mapping {shifted} better. They are "
            "scored as they stand until you change the mapping."
        )
    return warnings


def box_warnings(found: Detections, truth: Truth, *, imported: bool) -> list[str]:
    if not len(found):
        return ["There are no predictions, so every score is 0."]
    if not imported:
        return []
    warnings = []
    if (lowest := found.scores.min()) >= HIGH_CUT:
        warnings.append(
            f"The lowest confidence is {lowest:.2f}, so the predictions look cut at a high "
            "threshold, which lowers mAP. Predict again with a threshold of 0.001."
        )
    bare = np.flatnonzero(
        (np.bincount(found.pages, minlength=len(truth)) == 0) & (truth.page_counts > 0)
    )
    if len(bare):
        names = (truth.dataset.page_name(int(truth.pages[page])) for page in bare)
        warnings.append(
            f"No prediction for {counted(len(bare), 'annotated page')}, whose boxes count as "
            f"missed: {listed(names, len(bare))}."
        )
    sample = _confident(found, truth)
    if (
        len(sample) >= _ENOUGH
        and (closest_classes(truth, sample.pages, sample.xywh) >= 0).mean() < 0.02
    ):
        warnings.append(
            f"Almost no prediction lies on a true box. Check that they are for the {truth.split} "
            "split, and that each bbox is x, y, width, height in the data set's own units."
        )
    return warnings


def _confident(found: Detections, truth: Truth) -> Detections:
    """The highest-scoring detections, no more of them than there are true boxes."""
    count = min(len(found), len(truth.classes), _SAMPLE)
    return found[np.argpartition(-found.scores, count - 1)[:count]] if count else found[:0]


def _shifted(found: Detections, classes: Sequence[ClassMatch], truth: Truth) -> str | None:
    """The mapping with every id moved by one, if the boxes that lie on true ones say so."""
    if any(m.method in ("name", "choice") or not m.id.isdecimal() for m in classes):
        return None
    sample = _confident(found, truth)
    lying_on = closest_classes(truth, sample.pages, sample.xywh)
    predicted, lying_on = sample.classes[lying_on >= 0], lying_on[lying_on >= 0]
    numbering = truth.dataset.class_ids[truth.split]
    current = np.array([match.index for match in classes], np.int64)
    options = [
        np.array([numbering.get(str(int(m.id) + shift), LEFT_OUT) for m in classes], np.int64)
        for shift in (0, -1, 1, -2)
    ]
    now, *right = (int((option[predicted] == lying_on).sum()) for option in (current, *options))
    if max(right) <= max(2 * now, len(predicted) / 2):
        return None
    best = options[int(np.argmax(right))]
    names = (*truth.dataset.classes, "")
    return ",".join(sorted(f"{m.id}={names[i]}" for m, i in zip(classes, best, strict=True)))
