"""The lookup baseline for extraction: copy the answers of the training page that reads most alike.

Its job compares words and is given no labels. The answers are copied when its result is read.
"""

import hashlib
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime.jobs import Job, Reporter
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.reading import annotated_text, can_have_words, page_texts
from templateleak_core.experiments.models.predictor import Baseline, baseline_result, baseline_spec
from templateleak_core.scoring.extraction.schema import SPANS, EntitySchema, schema_of
from templateleak_core.scoring.extraction.task import EXTRACTION
from templateleak_core.scoring.extraction.words import Span, align, tags_of
from templateleak_core.scoring.predictions.raw import PageExtraction, RawExtractions

KIND = "text-lookup"
_VERSION = 1
_MAX_SIMILARITIES = 20_000_000
"""The number that are held in memory at once."""


def lookup_job(dataset: Dataset, reference: str, target: str, parent: Path | None = None) -> Job:
    schema_of(dataset)  # Raises if there is nothing to extract.
    if not can_have_words(dataset):
        raise InputError(f"{dataset.root}: the lookup baseline needs the pages' words.")
    stamp = _words_stamp(dataset, [reference, target])
    spec = baseline_spec(KIND, _VERSION, dataset, reference, target, stamp)
    return Job.create(spec, {"texts": _texts(dataset, [reference, target])}, parent)


def _words_stamp(dataset: Dataset, splits: list[str]) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(_texts(dataset, splits))).hexdigest()


def work(job: Job, reporter: Reporter) -> None:
    """Find the nearest reference page to each target page, by the cosine of TF-IDF word vectors."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    reference, target = job.record("texts", list[list[str]])
    reporter.update(device="CPU")
    reporter.step("Comparing words")
    if not any(map(str.split, reference)):
        raise InputError("The training pages have no words to compare.")
    vectoriser = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", sublinear_tf=True)
    known = vectoriser.fit_transform(reference).T.tocsr()
    nearest = [page for part in job.parts("nearest") for page in part["nearest"].tolist()]
    step = _MAX_SIMILARITIES // len(reference) + 1
    reporter.count(len(nearest), len(target))
    for start in range(len(nearest), len(target), step):
        scores = (vectoriser.transform(target[start : start + step]) @ known).toarray().round(9)
        nearest += np.where(scores.any(axis=1), scores.argmax(axis=1), -1).tolist()
        job.save_part("nearest", nearest=nearest)
        reporter.count(len(nearest), len(target))


def read_result(job: Job, dataset: Dataset, split: str) -> RawExtractions:
    part = baseline_result(job)
    schema, known = schema_of(dataset), dataset.split_pages(job.spec.options["reference"])
    found = [
        _copy_answers(schema, int(known[nearest]), page) if nearest >= 0 else PageExtraction()
        for page, nearest in zip(dataset.split_pages(split).tolist(), part["nearest"], strict=True)
    ]
    return RawExtractions.from_job(found)


def _copy_answers(schema: EntitySchema, source: int, page: int) -> PageExtraction:
    """Copy values and titles as they are. Tag spans, longest first, where free words spell them."""
    entities = schema.entities(source)
    if schema.kind != SPANS:
        fields: dict[str, list[str | float]] = {}
        for entity in entities:
            fields.setdefault(entity.label, []).append(entity.text)
        return PageExtraction(fields=fields)
    words, spans = schema.words(page), []
    taken = np.zeros(len(words), bool)
    for entity in sorted(entities, key=lambda entity: -len(entity.text)):
        runs, exact = align(entity.text, words)
        if exact and (free := next((run for run in runs if not taken[run].any()), None)):
            taken[free] = True
            spans.append(Span(entity.label, free.start, free.stop))
    return PageExtraction(tags=tags_of(spans, len(words)))


def _texts(dataset: Dataset, splits: list[str]) -> list[list[str]]:
    texts = []
    for pages in (dataset.split_pages(split).tolist() for split in splits):
        annotated = {page: annotated_text(dataset, page) for page in pages}
        to_read = [page for page in pages if not annotated[page]]
        read = dict(zip(to_read, page_texts(dataset, to_read), strict=True))
        texts.append([annotated[page] or read[page] for page in pages])
    return texts


PREDICTOR = Baseline(
    kind=KIND,
    task=EXTRACTION,
    inputs="words and labels",
    read=read_result,
    stamp=lambda job, dataset, split: _words_stamp(dataset, [job.spec.options["reference"], split]),
    run_again=lambda job, dataset, split: lookup_job(dataset, job.spec.options["reference"], split),
    about="The lookup baseline learns nothing. For each test page it copies the answers of the "
    "training page that reads most like it, so its score is what memory alone earns.",
    suits=EXTRACTION.applies_to,
    create=lookup_job,
)
