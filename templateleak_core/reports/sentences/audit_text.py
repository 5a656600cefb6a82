"""Sentences about an audit, and the number formats and `Answer` card that all results share."""

from dataclasses import dataclass

from templateleak_core._runtime.messages import counted, listed, printable
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.leakage.permutation import Permutation
from templateleak_core.leakage.result import Audit
from templateleak_core.similarity.settings import Correction
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import signal_named

SIGNAL_HELP = (
    "The signal decides when two pages share a template. The default, combined, uses all the "
    "evidence that the pages have. The others each use one kind: printed words and their positions "
    "(wording), the same boxes on a shifted or tilted scan (aligned), all the text (text), or a "
    "copied picture (image). The papers' methods use boxes at the same place (layout), the "
    "questions on a form, the business that issued the page, or a document's headings."
)
LINKAGE_HELP = (
    "Single linkage joins two clusters if any pair of their pages matches, so it misses no leak. "
    "Average linkage needs the pairs to match on average, and complete linkage needs every pair to "
    "match, so neither joins unlike pages through a chain of similar ones."
)
PAPER_METHOD_HELP = (
    "The paper's method uses one kind of evidence, while the default uses all that the pages have. "
    "It is here for comparison, and changes none of the other figures."
)
BINS_HELP = "B is how finely box positions are read: the page is cut into B × B bins."
Z_AND_P_HELP = (
    "z is how many standard deviations (σ) the overlap lies above the mean of the random splits. "
    "p is the share of random splits with at least as much overlap."
)
LEAK_KINDS = {
    "same_file": ("The same file", "A byte-for-byte copy of its image or PDF"),
    "same_document": ("The same document", "Part of its document"),
    "same_source_image": ("The same source image", "A Roboflow copy of its image"),
    "same_template": ("The same template", "A page of its cluster"),
}
"""For each kind of leak: its title, and what the reference split holds for a leaked page."""
_LEAK_PREDICATES = {
    "same_file": ("is an exact copy of a {} file", "are exact copies of {} files"),
    "same_document": ("is from a document also found in {}", "are from documents also found in {}"),
    "same_source_image": ("is a Roboflow copy of a {} image", "are Roboflow copies of {} images"),
}
"""Singular and plural, around the reference split's name."""
_LITTLE_OVERLAP = 0.05
_SPLIT_WORDS = {"train": "training", "valid": "validation"}


@dataclass(frozen=True)
class Answer:
    """A card: a question, a figure in large type, and a sentence. Saved audits store its fields."""

    topic: str
    question: str
    figure: str
    sentence: str


def percent(fraction: float) -> str:
    """Format as a whole percentage, but never round a little down to 0% or most up to 100%."""
    if 0 < fraction < 0.01:
        return "under 0.1%" if fraction < 0.001 else f"{fraction:.1%}"
    return "over 99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def signed(value: float | None) -> str:
    return "–" if value is None else f"{value:+.2f}".replace("-", "−")


def p_value(value: float) -> str:
    return f"{value:.3f}" if value >= 0.0005 else f"{value:.5f}"


def split_word(split: str) -> str:
    """Return a split's name as it reads in a sentence: `training` for `train`."""
    return _SPLIT_WORDS.get(split, split)


def role_words(result: Audit) -> tuple[str, str]:
    """Return the words for the reference and the target split, even if the audit has neither."""
    if result.roles is None:
        return "training", "test"
    return split_word(result.roles.reference), split_word(result.roles.target)


def contents(dataset: Dataset) -> str:
    return (
        f"{counted(len(dataset), 'page')} in {counted(len(dataset.document_table), 'document')}, "
        f"with {counted(len(dataset.boxes.classes), 'box')}, read as {dataset.format_title}"
    )


def split_origin(dataset: Dataset) -> str:
    if dataset.splits == (UNASSIGNED,):
        return "No page is in a split."
    return f"Splits come from {dataset.findings.split_source}."


def document_origin(dataset: Dataset) -> str:
    return f"Documents come from {dataset.findings.document_source}."


def load_counts(dataset: Dataset) -> str:
    """Count the pages and boxes that were loaded, repaired and rejected."""
    found, empty = dataset.findings, int((dataset.box_counts == 0).sum())
    return (
        f"Pages: {len(dataset):,} loaded ({empty:,} with no box, {found.repaired_pages:,} "
        f"repaired), {found.rejected_pages:,} rejected. "
        f"Boxes: {len(dataset.boxes.classes):,} loaded "
        f"({found.repaired_boxes:,} repaired), {found.rejected_boxes:,} rejected."
    )


def file_counts(dataset: Dataset) -> str:
    """Count the files that were read and left out. It names none, and so suits a private report."""
    found, left_out = dataset.findings, len(dataset.findings.left_out)
    with_pages = sum(file in found.unread for file in found.left_out)
    sentence = f"Files: {found.file_count - left_out:,} read, {left_out:,} left out"
    sentence += f" ({with_pages:,} with pages that count as not compared)" * bool(with_pages)
    if missing := len(found.unread) - with_pages:
        sentence += f", {missing:,} listed but missing"
    return f"{sentence}."


def encodings(dataset: Dataset) -> str:
    """Name each encoding other than UTF-8, with its files. Empty if there is none."""
    by_encoding: dict[str, list[str]] = {}
    for file, encoding in dataset.findings.encodings.items():
        by_encoding.setdefault(encoding, []).append(printable(file))
    return " ".join(f"Read as {name}: {listed(files)}." for name, files in by_encoding.items())


def compared_pages(signal: Signal) -> str:
    """Name the pages that the signal compares: `annotated pages`, `compared pages`."""
    return "compared pages" if signal.not_compared_pages else signal.pages_phrase.format("pages")


def _count_compared(signal: Signal, count: int, noun: str = "page") -> str:
    """Count pages in the signal's terms: `12 annotated test pages`, `1 page with an image`."""
    return f"{count:,} " + signal.pages_phrase.format(noun if count == 1 else f"{noun}s")


def clustering(result: Audit) -> str:
    outcome, pages = result.outcome, int(result.clusters.sizes.sum())
    if not pages:
        need = f"anything for the {result.signal.name} signal" if result.signal.prepare else "a box"
        return f"No page has {need}, so there is nothing to cluster."
    return (
        f"The {_count_compared(result.signal, pages)} {'falls' if pages == 1 else 'fall'} into "
        f"{counted(outcome.cluster_count, 'cluster')}; the largest has "
        f"{counted(outcome.largest_cluster, 'page')}."
    )


def gallery_caption(result: Audit) -> str:
    """Return the caption for a gallery of clusters."""
    boxed, clustered = result.dataset.box_counts > 0, result.clusters.labels >= 0
    if result.signal.unit != "page" or not boxed[clustered].any():
        return "Each picture is a page of one cluster."
    if boxed[clustered].all():
        return "Each picture overlays the boxes of a cluster's pages."
    return "Each picture is a page of one cluster, with any boxes of its pages overlaid."


def headline(result: Audit) -> str:
    """State the overlap. It never reads as clean if pages that could change it went uncompared."""
    overlap, missed = result.overlap, result.not_compared
    caveat = f" {missed.subject} could not be compared." if missed else ""
    if result.roles is None:
        return clustering(result) + caveat
    if overlap is None:
        return f"No overlap could be measured.{caveat} {clustering(result)}"
    reference, target = role_words(result)
    total = _count_compared(result.signal, overlap.test_pages, f"{target} page")
    if not overlap.overlap_pages and missed.affects_overlap:
        return (
            f"We cannot tell whether {target} shares a template with {reference}:{caveat} "
            "No match was found among the rest."
        )
    if not overlap.overlap_pages and overlap.test_pages == 1:
        return f"The {total} matches no {reference} page."
    if not overlap.overlap_pages:
        return f"None of the {total} matches a {reference} page."
    verb = "shares" if overlap.overlap_pages == 1 else "share"
    return (
        f"{overlap.overlap_pages:,} of {total} ({percent(overlap.fraction)}) {verb} "
        f"{what_is_shared(result)} with {reference}.{caveat if missed.affects_overlap else ''}"
    )


def what_is_shared(result: Audit) -> str:
    by_document = result.slices is not None and result.slices.by_document.any()
    return "a template or a document" if by_document else "a template"


def overlap_figure(result: Audit) -> str:
    """Format the overlap for a card. It is never 0% while pages could not be compared."""
    assert result.overlap is not None
    unknown = result.not_compared.affects_overlap and not result.overlap.overlap_pages
    return "Not known" if unknown else percent(result.overlap.fraction)


def worst_case(result: Audit) -> str:
    overlap, highest = result.overlap, result.highest_fraction
    if overlap is None or highest is None or highest <= overlap.fraction:
        return ""
    return f"The pages that were not compared could take the overlap as high as {percent(highest)}."


def tau_help(signal: Signal) -> str:
    most = "a sure match" if signal.robust else f"identical {signal.compared_noun}"
    return f"τ is how similar two {signal.unit}s must be to count as one template: 1 means {most}."


def has_little_overlap(result: Audit) -> bool:
    return result.overlap is None or result.overlap.fraction < _LITTLE_OVERLAP


def blind_spot(result: Audit) -> str:
    """Say what the signal misses, if the overlap is low enough to be mistaken for a clean split."""
    if result.overlap is None or not has_little_overlap(result):
        return ""
    return f"{result.signal.blind_spot}, so little overlap is no proof of a clean split."


def paper_method(result: Audit) -> str:
    """Say what the paper's method finds, if the audit ran it for comparison."""
    if (paper := result.paper) is None or result.roles is None:
        return ""
    signal, found = signal_named(paper.signal), paper.overlap
    field = f" on {paper.grouping.field}" if paper.grouping.field else ""
    bins = f" and B = {paper.grouping.bins}" if signal.has_bins else ""
    start = f"For comparison, the paper's method ({signal.name}{field}, at τ = {paper.tau:g}{bins})"
    target = split_word(result.roles.target)
    if found is None:
        return f"{start} has no {target} page to compare."
    pages = _count_compared(signal, found.test_pages, f"{target} page")
    return f"{start} finds {found.overlap_pages:,} of {pages} ({percent(found.fraction)})."


def other_leaks(result: Audit) -> str:
    """Count the leaks that are found without a signal: copied files and divided documents."""
    reference, target = role_words(result)
    return " ".join(
        f"{counted(leak.pages, f'{target} page')} "
        f"{_LEAK_PREDICATES[kind][leak.pages > 1].format(reference)}."
        for kind, leak in result.leaks.items()
        if leak.pages and kind != "same_template"
    )


def against_chance(result: Audit) -> str:
    test = result.permutation
    if test is None:
        return "There is no overlap figure to test against chance."
    observed, mean = percent(test.observed), percent(test.null_mean)
    if test.z is None:
        return f"The overlap is {observed}, and every random split gives {mean}."
    if test.above_chance:
        comparison = "more than chance explains"
    elif test.p_value <= 0.05:
        comparison = f"above most random splits, but under the paper's limit of {_limit(test)}"
    else:
        comparison = "lower than chance" if test.z < -2 else "in line with chance"
    return f"The overlap of {observed} is {comparison}: a random split gives about {mean}."


def far_below_chance(result: Audit) -> str:
    """Warn if the overlap is far below chance and every page was taken as a whole document."""
    test, dataset = result.permutation, result.dataset
    if not test or test.z is None or test.z > -3 or len(dataset.document_table) < len(dataset):
        return ""
    return (
        "Each page was shuffled as a separate document. If some are really pages or augmented "
        "copies of one document, the random splits show too much overlap. Give a document pattern "
        "to keep such pages together."
    )


def verdict_meaning(result: Audit) -> str:
    if result.verdict is None:
        return ""
    assert result.permutation is not None
    meaning = {
        "refuted": "That does not make the score trustworthy, because a random split passes this "
        "test however much it leaks.",
        "pending": "The rule then needs a model's scores to decide.",
    }[result.verdict]
    return f"{paper_rule(result.permutation, result.verdict)}. {meaning}"


def paper_rule(test: Permutation, verdict: str) -> str:
    """Give the verdict with the rule's first condition, as a sentence with no full stop."""
    return (
        f"By the paper's rule the verdict is “{verdict}”: the overlap of {test.observed:.1%} is "
        f"{'above' if test.above_chance else 'not above'} {_limit(test)}, which is the mean of the "
        "random splits plus 3 standard deviations"
    )


def _limit(test: Permutation) -> str:
    return f"{test.chance_limit:.1%}"


def answers(result: Audit) -> list[Answer]:
    """Return the Exposure, Effect and Split cards, or none if no overlap could be measured."""
    overlap, test, roles = result.overlap, result.permutation, result.roles
    if overlap is None or roles is None:
        return []
    novel = counted(overlap.novel_pages, "novel page")
    exposure = (
        f"That makes {counted(overlap.overlap_pages, 'overlap page')}, and leaves {novel} whose "
        f"template is not found in {split_word(roles.reference)}"
    )
    if overlap.valid_only_pages:
        exposure += f" (for {overlap.valid_only_pages:,} of them, it is found in validation)"
    exposure = f"{exposure}. {worst_case(result)}".strip()
    if not overlap.overlap_pages:
        effect = "These settings find no overlap page, so there are no two scores to compare."
    elif not overlap.novel_pages:
        effect = "No page is novel, so the score says nothing about unseen templates."
    else:
        effect = (
            f"To find out, evaluate your model's predictions. Its score on the {novel} "
            "shows how it does on new templates."
        )
    above_chance, split = "Not tested", "None of the random splits had a test page to compare."
    if test:
        above_chance, verdict = "Yes" if test.above_chance else "No", result.verdict
        spread = "" if test.z is None else f" (z = {signed(test.z)}, p = {p_value(test.p_value)})"
        split = f"{against_chance(result)[:-1]}{spread}. The paper's verdict is “{verdict}”"
        caveat = ", which judges the split and not the score: a random split leaks too."
        split += caveat if verdict == "refuted" else "."
    return [
        Answer("Exposure", "How much shares a template?", overlap_figure(result), exposure),
        Answer("Effect", "What does that do to the score?", "Not measured", effect),
        Answer("Split", "Is it more than a random split gives?", above_chance, split),
    ]


def applied_correction_count(result: Audit) -> int:
    return sum(map(result.applies, result.settings.corrections.entries))


def corrections_title(result: Audit) -> str:
    return f"These figures include {counted(applied_correction_count(result), 'manual correction')}"


def corrections_note(result: Audit) -> str:
    return f"{corrections_title(result)}." if result.settings.corrections.entries else ""


def describe_correction(result: Audit, correction: Correction, private: bool = False) -> str:
    """Say who made a correction, to which pages and when. If `private`, name no page or person."""
    dataset, who = result.dataset, "A reviewer" if private else correction.reviewer
    first, *other = (
        f"{'a page' if private else dataset.page_name(page)} ({dataset.split_name(page)})"
        for page in correction.pages
    )
    action = f"merged the clusters of {first} and {other[0]}" if other else f"split off {first}"
    ignored = "" if result.applies(correction) else " It has no effect here."
    return f"{who} {action} on {correction.made[:10]}.{ignored}"
