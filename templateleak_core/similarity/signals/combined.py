"""The default signal: one score from all the evidence that two pages have.

Each kind of evidence is rescaled so that its default threshold falls on this signal's τ, and the
strongest decides. Where both pages' wording is known it has the last word: boxes or a company's
name then only lower the share of it that has to agree.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import Progress, counted, joined, listed
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.pictures import failures_by_cause
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import (
    pages_by_cause,
    pictures_left_out,
    pictures_unfetched,
)
from templateleak_core.similarity.matching.matches import Collect, Collector, Matches
from templateleak_core.similarity.matching.pairs import Score, partner_pairs
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals import (
    aligned,
    blank_forms,
    business,
    headings,
    image,
    layout,
    questions,
    text,
    wording,
)
from templateleak_core.similarity.signals.base import Comparison, Highlights, Signal, known_matches
from templateleak_core.similarity.signals.evidence import (
    LETTERS_ALONE,
    DatasetEvidence,
    evidence_of,
)
from templateleak_core.similarity.signals.features import FLOOR, hash_rows, search

TAU = 0.8
_SUPPORTED_WORDING = 0.35
"""The wording's threshold when the boxes or the company's name agree too."""
_SAME_WORDS = 0.95
"""This share of the same words is enough wherever they lie: a form can be set in type again."""
_SAME_PICTURE = 0.95
"""The pictures' threshold when the wording is known, since small print can fill a thumbnail."""
_SAME_BOXES = 0.99
"""Boxes this alike are enough whatever the wording, since a form can be translated."""
_DISTINCT_COLUMNS = 4.5
"""With fewer columns of boxes, as on any page of plain lines, boxes coincide by chance."""
_FEWEST_QUESTIONS = 4
_FLIPPED = "flipped boxes"
_DEFAULTS = Grouping(layout.SIGNAL.name)


def prepare(dataset: Dataset, cache: bool, progress: Progress) -> Ints:
    return evidence_of(dataset, cache, progress).unread


def match(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    evidence = evidence_of(dataset)
    digests = [features.digests for features in evidence.features]
    digests += [evidence.same_file, np.where(evidence.has_headings, np.arange(len(dataset)), -1)]
    digests += [] if evidence.companies is None else [evidence.companies]
    return search(
        evidence.comparable,
        hash_rows(*digests),
        [features.page_keys for features in evidence.features],
        partial(score, dataset, grouping),
        collect,
        floor,
        progress,
        _known_pairs(dataset, evidence, progress),
    )


def score(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    return _decide(evidence_of(dataset), first, second, _similarities(dataset, first, second))


def _similarities(dataset: Dataset, first: Ints, second: Ints) -> dict[str, Floats]:
    """Score the pairs by each signal that has evidence here, with NaN where a pair has none."""
    evidence, scores = evidence_of(dataset), {}

    def both(pages: Flags) -> Flags:
        return pages[first] & pages[second]

    def add(name: str, pairs: Flags, scorer: Score) -> None:
        scores[name] = np.full(len(first), np.nan)
        scores[name][pairs] = scorer(first[pairs], second[pairs])

    blank = both(evidence.blank_forms.pages) if evidence.blank_forms else np.zeros(len(first), bool)
    boxed = both(evidence.has_boxes) & ~both(evidence.boxes_are_words)
    if evidence.wording:
        add("wording", both(evidence.wording.comparable), evidence.wording.score)
    if evidence.boxes:
        add("aligned", boxed | blank, evidence.boxes.score)
    if flipped := evidence.flipped_boxes:
        no_picture = (evidence.sources[np.array([first, second])] == Source.NONE).any(axis=0)
        distinct = both(flipped.distinct_columns >= _DISTINCT_COLUMNS)
        add(_FLIPPED, boxed & no_picture & distinct, flipped.flipped_score)
    if sets := evidence.layouts:
        unread = boxed & ~both(evidence.wording_known)
        add("layout", unread, lambda a, b: sets.similarity(sets.page_sets[a], sets.page_sets[b]))
    if evidence.text:
        plain = evidence.is_plain_text[first] | evidence.is_plain_text[second]
        add("text", blank | plain, evidence.text.score)
    if evidence.pictures:
        add("image", both(evidence.has_ink), evidence.pictures.score)
    if (names := evidence.companies) is not None:
        add("business", both(names >= 0), lambda a, b: (names[a] == names[b]).astype(np.float64))
    if evidence.has_questions:
        enough = both(questions.question_counts(dataset) >= _FEWEST_QUESTIONS)
        add("questions", enough, partial(questions.score, dataset, _DEFAULTS))
    if (outlined := both(evidence.has_headings)).any():
        paired = _counterparts(dataset, first, second) == second
        paired |= _counterparts(dataset, second, first) == first
        apart = dataset.page_files[first] != dataset.page_files[second]
        add("headings", outlined & paired & apart, partial(headings.score, dataset, _DEFAULTS))
    return scores


def _decide(
    evidence: DatasetEvidence, first: Ints, second: Ints, scores: dict[str, Floats]
) -> Floats:
    """Weigh the scores from `_similarities` into one similarity for each pair."""

    def by(signal: Signal, tau: float | None = None) -> Floats:
        raw = scores.get(signal.name)
        return np.zeros(len(first)) if raw is None else _rescaled(raw, tau or signal.default_tau)

    pairs = np.array([first, second])
    known = evidence.wording_known[pairs].all(axis=0)
    support = np.fmax(by(aligned.SIGNAL), by(layout.SIGNAL))
    if _FLIPPED in scores:
        support = np.fmax(support, _rescaled(scores[_FLIPPED], aligned.SIGNAL.default_tau))
    support = np.fmax(support, np.nan_to_num(scores.get("business", 0.0)))
    support = np.where(known, np.fmin(support, by(wording.SIGNAL, _SUPPORTED_WORDING)), support)
    best = np.fmax(by(wording.SIGNAL), support)
    if evidence.wording:
        same = evidence.wording.same_words(first, second) * known
        best = np.fmax(best, np.interp(same, [_SAME_WORDS - 0.25, _SAME_WORDS, 1], [0, TAU, 0.9]))
    if forms := evidence.blank_forms:
        strict = forms.score(first, second, scores["aligned"], scores["wording"], scores["text"])
        best = np.where(np.isnan(strict), best, _rescaled(strict, blank_forms.TAU))
    if (plain := evidence.is_plain_text[pairs].any(axis=0)).any():
        best = np.where(plain, _by_plain_text(evidence, pairs, scores), best)
    if evidence.boxes:
        distinct = evidence.boxes.distinct_columns[pairs].min(axis=0) >= _DISTINCT_COLUMNS
        best = np.fmax(best, by(aligned.SIGNAL, _SAME_BOXES) * distinct)
    # A text layer is exact, so between two of them the pictures can add nothing.
    typed = (evidence.sources[pairs] == Source.TEXT_LAYER).all(axis=0)
    by_picture = np.where(known, by(image.SIGNAL, _SAME_PICTURE) * ~typed, by(image.SIGNAL))
    for other in (by_picture, by(questions.SIGNAL), by(headings.SIGNAL)):
        best = np.fmax(best, other)
    best[_one_file(evidence, first, second)] = 1
    return np.asarray(best * evidence.comparable[pairs].all(axis=0)).round(9)


def _by_plain_text(evidence: DatasetEvidence, pairs: Ints, scores: dict[str, Floats]) -> Floats:
    """Score (2, pairs) in which a page has only a text: by its words in order, and its letters.

    The letters alone decide if a text is short, or the other page's words have true places.
    """
    letters, company = scores["text"], np.nan_to_num(scores.get("business", 0.0))
    alone = _rescaled(letters, LETTERS_ALONE)
    if not evidence.wording:
        return np.fmax(alone, company)
    mean = (scores["wording"] + letters) / 2
    in_order = (evidence.is_plain_text & evidence.wording.has_enough_words)[pairs].all(axis=0)
    supported = np.fmin(company, _rescaled(mean, _SUPPORTED_WORDING))
    by_both = np.fmax(_rescaled(mean, wording.TAU), supported)
    return np.where(in_order, by_both, np.fmax(alone, company))


def _rescaled(similarity: Floats, tau: float) -> Floats:
    """Stretch similarities so that `tau` falls on this signal's threshold. NaN becomes 0."""
    return np.asarray(np.interp(np.nan_to_num(similarity), [0, tau, 1], [0, TAU, 1]))


def _one_file(evidence: DatasetEvidence, first: Ints, second: Ints) -> Flags:
    files = evidence.same_file
    return np.asarray((files[first] >= 0) & (files[first] == files[second]))


def _counterparts(dataset: Dataset, pages: Ints, others: Ints) -> Ints:
    """Return the page that is as far through the other page's document as each page is in its.

    Documents with the same headings match page by page, so that one page that two kinds of document
    share, such as a licence, does not join all the pages of both.
    """
    starts, counts = dataset.file_starts, np.diff(dataset.file_starts)
    file, other = dataset.page_files[pages], dataset.page_files[others]
    through = (pages - starts[file]) / (counts[file] - 1).clip(1)
    return np.asarray(starts[other] + np.rint(through * (counts[other] - 1)).astype(np.int64))


def _known_pairs(dataset: Dataset, evidence: DatasetEvidence, progress: Progress) -> Ints:
    """Return (2, pairs): the candidates that exact joins and the wording's neighbours supply."""
    collect = partial(Collector, page_splits=dataset.page_splits, split_count=len(dataset.splits))
    found = [_pairs_within(dataset, evidence.same_file)]
    if evidence.companies is not None:
        found.append(_pairs_within(dataset, evidence.companies))
    if evidence.wording:
        found.append(partner_pairs(evidence.wording.near))
    if evidence.flipped_boxes:
        found.append(partner_pairs(evidence.flipped_boxes.flipped_candidates(3)))
    if sets := evidence.layouts:
        matches = layout.match_sets(sets, _DEFAULTS, layout.SIGNAL.floor, collect, progress)
        known_matches(dataset)[_DEFAULTS, matches.floor] = matches
        found += _links(matches)
    if evidence.has_questions:
        grouping = Grouping(questions.SIGNAL.name)
        matches = questions.match(dataset, grouping, questions.SIGNAL.floor, collect, progress)
        known_matches(dataset)[grouping, matches.floor] = matches
        found += _links(matches)
    if evidence.has_headings.any():
        links = _links(headings.match(dataset, _DEFAULTS, headings.SIGNAL.floor, collect, progress))
        files, starts = dataset.page_files[np.hstack(links)], dataset.file_starts
        for file, other in np.unique(np.hstack([files, files[::-1]]), axis=1).T.tolist():
            pages = np.arange(starts[file], starts[file + 1])
            found.append((pages, _counterparts(dataset, pages, np.full_like(pages, starts[other]))))
    return np.hstack(found)


def _links(matches: Matches) -> list[tuple[Ints, Ints]]:
    return [(matches.forest.first, matches.forest.second), partner_pairs(matches.nearest)]


def _pairs_within(dataset: Dataset, groups: Ints) -> tuple[Ints, Ints]:
    """Pair each page with the first page of its group in each split."""
    pages = np.flatnonzero(groups >= 0)[::-1]
    firsts = np.full((int(groups.max()) + 2, len(dataset.splits)), -1)
    firsts[groups[pages], dataset.page_splits[pages]] = pages
    return partner_pairs(firsts[groups])


def not_compared_pages(dataset: Dataset) -> dict[str, Ints]:
    evidence = evidence_of(dataset)
    return pages_by_cause(dataset, evidence.sources, ~evidence.comparable)


def coverage_warnings(dataset: Dataset) -> list[str]:
    """Return sentences on the pages that were compared without some of their evidence."""

    def names(pages: Ints) -> str:
        return listed(map(dataset.page_name, pages), len(pages))

    evidence, notes = evidence_of(dataset), []
    if pictures_unfetched(dataset) and dataset.has_pictures:
        notes.append(
            "The pictures were not fetched from Hugging Face, so pages are compared by their "
            "annotations alone. To fetch and read them, give --read-all."
        )
    elif skipped := int((evidence.sources == Source.LEFT_OUT).sum()):
        notes.append(
            f"OCR would take hours, so it was left out for {counted(skipped, 'page')}"
            + (", and their pictures were not compared" * pictures_left_out(dataset))
            + ". To read them, give --read-all."
        )
    by_boxes = evidence.has_boxes & evidence.comparable & (evidence.sources != Source.LEFT_OUT)
    for cause, pages in pages_by_cause(dataset, evidence.sources, by_boxes).items():
        notes.append(f"Compared without its wording, because {cause}: {names(pages)}.")
    in_part = np.setdiff1d(
        evidence.unread, np.flatnonzero(by_boxes & (evidence.sources == Source.FAILED))
    )
    for cause, pages in failures_by_cause(dataset, in_part[evidence.comparable[in_part]]).items():
        notes.append(f"Compared only in part, because {cause}: {names(pages)}.")
    wordless = evidence.has_ink & (evidence.sources == Source.OCR) & ~evidence.has_boxes
    if evidence.wording:
        wordless &= ~evidence.wording.comparable
    if wordless.any():
        examples = names(np.flatnonzero(wordless))
        notes.append(f"Compared only as a picture, because no words were found on it: {examples}.")
    return notes


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    """Show the words and the boxes that two pages share, and each kind of evidence's score."""
    evidence, pair = evidence_of(dataset), (np.array([first]), np.array([second]))
    found = _similarities(dataset, *pair)
    scores = {name: float(value[0]) for name, value in found.items() if not np.isnan(value[0])}
    views = {
        signal.name: signal.compare(dataset, _DEFAULTS, first, second)
        for signal in (wording.SIGNAL, aligned.SIGNAL, layout.SIGNAL, headings.SIGNAL)
        if signal.name in scores
    }
    box_signal = "layout" if scores.get("layout", 0) > scores.get("aligned", 0) else "aligned"
    by_words, by_boxes, by_headings = map(views.get, ("wording", box_signal, "headings"))

    def highlights(page: int, side: str) -> Highlights:
        marks = getattr(by_words, side) if by_words else Highlights.without_boxes(dataset, page)
        if by_boxes:
            boxes = getattr(by_boxes, side)
            marks = replace(marks, shared=boxes.shared, differing=boxes.differing)
        return replace(marks, outline=getattr(by_headings, side).outline) if by_headings else marks

    shown, one_file = by_words or by_boxes or by_headings, bool(_one_file(evidence, *pair)[0])
    copied = "they are one file, or copies of one source picture"
    reasons = ["they have the same text" if evidence.is_plain_text[first] else copied] * one_file
    reasons += [shown.reason] if shown else []
    reasons += ["they name one company"] * (scores.pop("business", 0) == 1)
    reasons += [joined([f"{value:.2f} by {name}" for name, value in scores.items()])]
    return Comparison(
        float(_decide(evidence, *pair, found)[0]),
        "; ".join(filter(None, reasons)) or "the pages have no kind of evidence in common",
        highlights(first, "first"),
        highlights(second, "second"),
        shown.texts if shown else (),
    )


def align(dataset: Dataset, first: int, second: int) -> Floats | None:
    """Align two pages by their words, or else by their pictures, or else by their boxes."""
    evidence = evidence_of(dataset)
    methods = (
        (evidence.wording, wording.align),
        (evidence.pictures, image.align),
        (evidence.boxes, aligned.align),
    )
    maps = (method(dataset, first, second) for features, method in methods if features)
    return next((found for found in maps if found is not None), None)


_PARTS = (wording, aligned, text, image, layout, questions, business, headings)
SIGNAL = Signal(
    name="combined",
    # Raise the number if this module or `evidence.py` would match the same pages differently.
    version=105 + blank_forms.VERSION + sum(part.SIGNAL.version for part in _PARTS),
    default_tau=TAU,
    floor=FLOOR,
    compared_noun="pages",
    blind_spot="The combined signal compares wording, boxes and pictures. It misses a form that "
    "was both redesigned and reworded, and letters that share only their letterhead",
    missing_input=lambda dataset: None,
    comparable=lambda dataset, grouping: evidence_of(dataset).comparable,
    match=match,
    score=score,
    compare=compare,
    sweep=(0.6, 0.7, 0.9, 0.95),
    prepare=prepare,
    align=align,
    pages_phrase="{}",
    robust=True,
    coverage_warnings=coverage_warnings,
    not_compared_pages=not_compared_pages,
    reads_words=True,
    counts_shared_documents=True,
)
