"""The scores that a model can be given, and the words that go with each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    key: str
    title: str
    item: str
    """What a model has to find."""
    items: str
    model: str
    explanation: str
    lookup: str
    """What its lookup baseline does."""


MAP = Metric(
    "map",
    "mAP",
    "box",
    "boxes",
    "detector",
    "mAP is the usual score for detection, from 0 to 100: how well the predicted boxes cover the "
    "true ones, averaged over classes.",
    "The lookup baseline learns nothing. For each test page it copies the boxes of the training "
    "page that looks most like it, so its score is what memory alone earns.",
)
F1 = Metric(
    "f1",
    "F1",
    "entity",
    "entities",
    "extractor",
    "F1 is the usual score for extraction, from 0 to 100. It balances how many of the model's "
    "answers are right (precision) against how many true ones it finds (recall).",
    "The lookup baseline learns nothing. For each test page it copies the answers of the training "
    "page that reads most like it, so its score is what memory alone earns.",
)
METRICS = {metric.key: metric for metric in (MAP, F1)}
