"""Write predictions: a detector's as COCO results, and an extractor's as JSON Lines."""

from collections.abc import Iterator

import msgspec

from templateleak_core.scoring.detection.mapping import map_predictions
from templateleak_core.scoring.detection.truth import BoxTruth, Detections
from templateleak_core.scoring.predictions.raw import Choices, RawPredictions

_ROWS_AT_ONCE = 50_000


def results_json(raw: RawPredictions, truth: BoxTruth) -> tuple[Iterator[bytes], tuple[str, ...]]:
    """The file in pieces, and warnings. No box is lost: a class with no match keeps its name."""
    dataset = truth.dataset
    mapped = map_predictions(raw, truth, Choices(), keep_unknown=True)
    names = [raw.class_names.get(class_id, class_id) for class_id in raw.class_ids]
    return _pieces(mapped.detections, truth, [*dataset.classes, *names]), mapped.warnings


def _pieces(detections: Detections, truth: BoxTruth, labels: list[str]) -> Iterator[bytes]:
    """Names are written beside ids, so that reading the file back leaves nothing to guess."""
    dataset = truth.dataset
    table = dataset.page_table.iloc[truth.pages]
    names, ids = table["name"].tolist(), _typed(table["id"].fillna(table["name"]).tolist())
    own = dataset.class_ids[truth.split]
    stated = dict(zip(own.values(), _typed(list(own)), strict=True))
    spare = 1 + max((i for i in stated.values() if isinstance(i, int)), default=-1)
    class_ids = [stated.get(index, spare + index) for index in range(len(labels))]
    yield b"["
    for start in range(0, len(detections), _ROWS_AT_ONCE):
        part = detections[start : start + _ROWS_AT_ONCE]
        columns = (part.pages, part.classes, part.xywh, part.scores)
        entries = [
            {
                "image_id": ids[page],
                "file_name": names[page],
                "category_id": class_ids[label],
                "category_name": labels[label],
                "bbox": box,
                "score": score,
            }
            for page, label, box, score in zip(*(c.tolist() for c in columns), strict=True)
        ]
        yield (b"," if start else b"") + msgspec.json.encode(entries)[1:-1]
    yield b"]\n"


def _typed(ids: list[str]) -> list[int] | list[str]:
    """Numbers, if every id is one as JSON would write it."""
    whole = all(text.isdecimal() and len(text) < 19 and str(int(text)) == text for text in ids)
    return [int(text) for text in ids] if whole else ids
