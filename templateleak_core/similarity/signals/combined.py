"""The default signal: one score from all the evidence that two pages have.

Each kind of evidence is rescaled so that its own threshold falls on this signal's τ, and the
strongest decides. Where both pages' wording is known it has the last word: boxes or a company's
name then only lower the share of it that has to agree.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.phrases import counted, joined, listed
from templateleak_core._runtime.progress import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import pictures_left_out, pictures_unfetched
from templateleak_core.similarity.matching.matches import Collect, Collector, Matches
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals import (
    aligned,
    blank_forms,
    headings,
    image,
    layout,
    questions,
    text,
    wording,
)
from templateleak_core.similarity.signals.base import Comparison, Evidence, Signal
from templateleak_core.similarity.signals.evidence import Parts, parts_of
from templateleak_core.similarity.signals.features import FLOOR, Score, combine, search

TAU = 0.8
_SUPPORTED_WORDING = 0.35
"""What is asked of the wording when the boxes or the company's name agree too."""
_SET_AGAIN = 0.95
"""This share of the same words is enough wherever they lie: a form can be set in type again."""
_SAME_PICTURE = 0.95
"""What is asked of the pictures when the wording is known, since small print fills a thumbnail."""
_COINCIDING = 0.99
"""Boxes this alike are enough whatever the wording, since a form can be translated."""
_DISTINCT_COLUMNS = 4.5
"""With fewer, as on any page of plain lines, boxes coincide by chance."""
_FEWEST_QUESTIONS = 4
_FLIPPED = "flipped boxes"
_PLAIN = Grouping(layout.SIGNAL.name)


def prepare(dataset: Dataset, cache: bool, progress: Progress) -> Ints:
    """Unread pages are reported by `missed` and `left_out`, with their causes."""
    parts_of(dataset, cache, progress)
    return np.zeros(0, np.int64)


def match(
    dataset: Dataset, grouping: Grouping, floor: float, collect: Collect, progress: Progress
) -> Matches:
    parts = parts_of(dataset)
    digests = [part.digests for part in parts.searched]
    digests += [parts.same_file, np.where(parts.outlined, np.arange(len(dataset)), -1)]
    digests += [] if parts.businesses is None else [parts.businesses]
    return search(
        parts.comparable,
        combine(*digests),
        [part.page_keys for part in parts.searched],
        partial(score, dataset, grouping),
        collect,
        floor,
        progress,
        _known_pairs(dataset, parts, progress),
    )


def score(dataset: Dataset, grouping: Grouping, first: Ints, second: Ints) -> Floats:
    return _decide(parts_of(dataset), first, second, _similarities(dataset, first, second))


def _similarities(dataset: Dataset, first: Ints, second: Ints) -> dict[str, Floats]:
    """By each signal that the data set has evidence for, with NaN for a pair that has none."""
    parts, found = parts_of(dataset), {}

    def both(pages: Flags) -> Flags:
        return pages[first] & pages[second]

    def add(name: str, pairs: Flags, scorer: Score) -> None:
        found[name] = np.full(len(first), np.nan)
        found[name][pairs] = scorer(first[pairs], second[pairs])

    blank = both(parts.blank_forms.pages) if parts.blank_forms else np.zeros(len(first), bool)
    boxed = both(parts.has_boxes) & ~both(parts.transcribed)
    if parts.wording:
        add("wording", both(parts.wording.comparable), parts.wording.score)
    if parts.boxes:
        add("aligned", boxed | blank, parts.boxes.score)
    if flipped := parts.flipped_boxes:
        bare = (parts.sources[first] == Source.NONE) | (parts.sources[second] == Source.NONE)
        distinct = both(flipped.columns >= _DISTINCT_COLUMNS)
        add(_FLIPPED, boxed & bare & distinct, flipped.flipped_score)
    if sets := parts.layouts:
        unread = boxed & ~both(parts.read)
        add("layout", unread, lambda a, b: sets.similarity(sets.page_sets[a], sets.page_sets[b]))
    if parts.text:
        add("text", blank, parts.text.score)
    if parts.pictures:
        add("image", both(parts.inked), parts.pictures.score)
    if (names := parts.businesses) is not None:
        add("business", both(names >= 0), lambda a, b: (names[a] == names[b]).astype(np.float64))
    if parts.has_questions:
        asking = both(questions.question_counts(dataset) >= _FEWEST_QUESTIONS)
        add("questions", asking, partial(questions.score, dataset, _PLAIN))
    if (outlined := both(parts.outlined)).any():
        facing = (_facing(dataset, first, second) == second) | (
            _facing(dataset, second, first) == first
        )
        apart = dataset.page_files[first] != dataset.page_files[second]
        add("headings", outlined & facing & apart, partial(headings.score, dataset, _PLAIN))
    return found


def _decide(parts: Parts, first: Ints, second: Ints, found: dict[str, Floats]) -> Floats:
    def of(signal: Signal, tau: float | None = None) -> Floats:
        own = found.get(signal.name)
        return np.zeros(len(first)) if own is None else _rescaled(own, tau or signal.default_tau)

    others = np.fmax(of(aligned.SIGNAL), of(layout.SIGNAL))
    if _FLIPPED in found:
        others = np.fmax(others, _rescaled(found[_FLIPPED], aligned.SIGNAL.default_tau))
    others = np.fmax(others, np.nan_to_num(found.get("business", 0.0)))
    read = parts.read[first] & parts.read[second]
    others = np.where(read, np.fmin(others, of(wording.SIGNAL, _SUPPORTED_WORDING)), others)
    best = np.fmax(of(wording.SIGNAL), others)
    if parts.wording:
        same = parts.wording.same_words(first, second) * read
        best = np.fmax(best, np.interp(same, [_SET_AGAIN - 0.25, _SET_AGAIN, 1], [0, TAU, 0.9]))
    if parts.blank_forms:
        strict = parts.blank_forms.score(
            first, second, *map(found.__getitem__, ("aligned", "wording", "text"))
        )
        best = np.where(np.isnan(strict), best, _rescaled(strict, blank_forms.TAU))
    if parts.boxes:
        distinct = (
            np.minimum(parts.boxes.columns[first], parts.boxes.columns[second]) >= _DISTINCT_COLUMNS
        )
        best = np.fmax(best, of(aligned.SIGNAL, _COINCIDING) * distinct)
    # A text layer is exact, so there the picture can add nothing to it.
    typed = (parts.sources[first] == Source.TEXT_LAYER) & (
        parts.sources[second] == Source.TEXT_LAYER
    )
    best = np.fmax(best, np.where(read, of(image.SIGNAL, _SAME_PICTURE) * ~typed, of(image.SIGNAL)))
    for signal in (questions.SIGNAL, headings.SIGNAL):
        best = np.fmax(best, of(signal))
    best[_one_file(parts, first, second)] = 1
    return np.asarray(best * (parts.comparable[first] & parts.comparable[second])).round(9)


def _rescaled(similarity: Floats, tau: float) -> Floats:
    return np.asarray(np.interp(np.nan_to_num(similarity), [0, tau, 1], [0, TAU, 1]))


def _one_file(parts: Parts, first: Ints, second: Ints) -> Flags:
    return np.asarray(
        (parts.same_file[first] >= 0) & (parts.same_file[first] == parts.same_file[second])
    )


def _facing(dataset: Dataset, pages: Ints, others: Ints) -> Ints:
    """The page of each other page's document that is as far through it as this page is through its.

    Documents with the same headings match page by page, so that one page that two kinds of document
    share, such as a licence, does not join all the pages of both.
    """
    starts, counts = dataset.file_starts, np.diff(dataset.file_starts)
    own, other = dataset.page_files[pages], dataset.page_files[others]
    through = (pages - starts[own]) / (counts[own] - 1).clip(1)
    return np.asarray(starts[other] + np.rint(through * (counts[other] - 1)).astype(np.int64))


def _known_pairs(dataset: Dataset, parts: Parts, progress: Progress) -> Ints:
    """(2, pairs): candidates that the exact signals and the wording's neighbours supply."""
    collect = partial(Collector, page_splits=dataset.page_splits, split_count=len(dataset.splits))
    found = [
        _pairs_within(dataset, own)
        for own in (parts.same_file, parts.businesses)
        if own is not None
    ]
    if parts.wording:
        found.append(_pairs_with(parts.wording.near))
    if parts.flipped_boxes:
        found.append(_pairs_with(parts.flipped_boxes.flipped_candidates(3)))
    if parts.layouts:
        found.append(
            _links(layout.match_sets(parts.layouts, _PLAIN, layout.SIGNAL.floor, collect, progress))
        )
    if parts.has_questions:
        found.append(
            _links(questions.match(dataset, _PLAIN, questions.SIGNAL.floor, collect, progress))
        )
    if parts.outlined.any():
        links = _links(headings.match(dataset, _PLAIN, headings.SIGNAL.floor, collect, progress))
        files, starts = dataset.page_files[links], dataset.file_starts
        for own, other in np.unique(np.hstack([files, files[::-1]]), axis=1).T.tolist():
            pages = np.arange(starts[own], starts[own + 1])
            found.append(
                np.array([pages, _facing(dataset, pages, np.full_like(pages, starts[other]))])
            )
    return np.hstack(found)


def _links(matches: Matches) -> Ints:
    return np.hstack([[matches.forest.first, matches.forest.second], _pairs_with(matches.nearest)])


def _pairs_with(partners: Ints) -> Ints:
    """From a table with a row of partners for each page, padded with -1."""
    return np.array([np.nonzero(partners >= 0)[0], partners[partners >= 0]])


def _pairs_within(dataset: Dataset, groups: Ints) -> Ints:
    """Each page with the first page of its group in each split."""
    pages = np.flatnonzero(groups >= 0)[::-1]
    firsts = np.full((int(groups.max()) + 2, len(dataset.splits)), -1)
    firsts[groups[pages], dataset.page_splits[pages]] = pages
    return _pairs_with(firsts[groups])


def missed(dataset: Dataset) -> dict[str, Ints]:
    parts = parts_of(dataset)
    return wording.pages_by_cause(parts.sources, ~parts.comparable)


def left_out(dataset: Dataset) -> list[str]:
    """Sentences on the pages that were compared by less than they have."""
    parts, notes = parts_of(dataset), []
    skipped = counted(int((parts.sources == Source.LEFT_OUT).sum()), "page")
    if pictures_unfetched(dataset) and dataset.has_pictures:
        notes.append(
            "The pictures were not fetched from Hugging Face, so pages are compared by their "
            "annotations alone. To fetch and read them, give --read-all."
        )
    elif (parts.sources == Source.LEFT_OUT).any():
        notes.append(
            f"OCR would take hours, so it was left out for {skipped}"
            + (", and their pictures were not compared" * pictures_left_out(dataset))
            + ". To read them, give --read-all."
        )
    for cause, pages in wording.pages_by_cause(
        parts.sources, parts.has_boxes & parts.comparable
    ).items():
        if parts.sources[pages[0]] != Source.LEFT_OUT:
            names = listed(map(dataset.page_name, pages), len(pages))
            notes.append(f"Compared without its wording, because {cause}: {names}.")
    wordless = parts.inked & (parts.sources == Source.OCR) & ~parts.has_boxes
    if len(
        pages := np.flatnonzero(wordless & ~parts.wording.comparable if parts.wording else wordless)
    ):
        names = listed(map(dataset.page_name, pages.tolist()), len(pages))
        notes.append(f"Compared only as a picture, because no words were found on it: {names}.")
    return notes


def compare(dataset: Dataset, grouping: Grouping, first: int, second: int) -> Comparison:
    """The words and the boxes that the pages share, and the score by each kind of evidence."""
    parts, pair = parts_of(dataset), (np.array([first]), np.array([second]))
    found = _similarities(dataset, *pair)
    scores = {name: float(own[0]) for name, own in found.items() if not np.isnan(own[0])}
    views = {
        signal.name: signal.compare(dataset, _PLAIN, first, second)
        for signal in (wording.SIGNAL, aligned.SIGNAL, layout.SIGNAL, headings.SIGNAL)
        if signal.name in scores
    }
    by_boxes = views.get(
        "layout" if scores.get("layout", 0) > scores.get("aligned", 0) else "aligned"
    )
    sides = []
    for page, side in ((first, "first"), (second, "second")):
        no_boxes = np.zeros(dataset.box_counts[page], bool)
        own = (
            getattr(views["wording"], side) if "wording" in views else Evidence(no_boxes, no_boxes)
        )
        if by_boxes:
            boxes = getattr(by_boxes, side)
            own = replace(own, shared=boxes.shared, differing=boxes.differing)
        if "headings" in views:
            own = replace(own, outline=getattr(views["headings"], side).outline)
        sides.append(own)
    shown = views.get("wording") or by_boxes or views.get("headings")
    reasons = ["they are one file, or copies of one source picture"] * bool(
        _one_file(parts, *pair)[0]
    )
    reasons += [shown.reason] if shown else []
    reasons += ["they name one company"] * (scores.pop("business", 0) == 1)
    reasons += [joined([f"{value:.2f} by {name}" for name, value in scores.items()])]
    return Comparison(
        float(_decide(parts, *pair, found)[0]),
        "; ".join(filter(None, reasons)) or "the pages have no kind of evidence in common",
        sides[0],
        sides[1],
        shown.texts if shown else (),
    )


def align(dataset: Dataset, first: int, second: int) -> Floats | None:
    """As the words lie, or else as a copy does, or else as the boxes do."""
    parts = parts_of(dataset)
    ways = (
        (parts.wording, wording.align),
        (parts.pictures, image.align),
        (parts.boxes, aligned.align),
    )
    maps = (way(dataset, first, second) for part, way in ways if part)
    return next((found for found in maps if found is not None), None)


SIGNAL = Signal(
    name="combined",
    version=105
    + blank_forms.VERSION
    + sum(signal.version for signal in (wording.SIGNAL, aligned.SIGNAL, text.SIGNAL, image.SIGNAL)),
    default_tau=TAU,
    floor=FLOOR,
    subject="pages",
    blind_spot="The combined signal compares wording, boxes and pictures. It misses a form that "
    "was both redesigned and reworded, and letters that share only their letterhead",
    lacks=lambda dataset: None,
    comparable=lambda dataset, grouping: parts_of(dataset).comparable,
    match=match,
    score=score,
    compare=compare,
    sweep=(0.6, 0.7, 0.9, 0.95),
    prepare=prepare,
    align=align,
    pages="{}",
    robust=True,
    left_out=left_out,
    missed=missed,
    reads_words=True,
    counts_shared_documents=True,
)
