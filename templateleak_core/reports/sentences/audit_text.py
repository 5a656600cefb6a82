"""An audit in plain sentences. They quote the user's own names, so show them as text."""

from dataclasses import dataclass

from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.dataset import UNASSIGNED, Dataset
from templateleak_core.leakage.result import Audit
from templateleak_core.similarity.settings import Correction
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import signal_named

# MERGED: Corrections in plain sentences.


def title(result: Audit) -> str:
    applied = sum(map(result.applies, result.settings.corrections.entries))
    return f"These figures include {counted(applied, 'manual correction')}"


def sentence(result: Audit, correction: Correction, private: bool = False) -> str:
    dataset, who = result.dataset, "A reviewer" if private else correction.reviewer
    first, *other = (
        f"{'a page' if private else dataset.page_name(page)} ({dataset.split_name(page)})"
        for page in correction.pages
    )
    action = f"merged the clusters of {first} and {other[0]}" if other else f"split off {first}"
    ignored = "" if result.applies(correction) else " It has no effect here."
    return f"{who} {action} on {correction.made[:10]}.{ignored}"


def listing(result: Audit) -> list[str]:
    """Lines, or none if there is no correction."""
    lines = [sentence(result, entry) for entry in result.settings.corrections.entries]
    return [f"{title(result)}. --no-corrections leaves them out.", *lines] if lines else []


SIGNAL = (
    "What makes two pages one template. The default, combined, uses all that the pages have. The "
    "others each use one thing: fixed words and where they lie (wording), the same boxes on a "
    "shifted or tilted scan (aligned), all the text (text), a copied picture (image), and the "
    "papers' methods: boxes at the same place (layout), the questions asked, the business that "
    "issued the page, or its document's headings."
)
LINKAGE = (
    "Single joins two clusters if any pair of their pages matches, and so misses no leak. Average "
    "and complete ask that of the mean, or of every pair, and so do not chain."
)
PAPER_METHOD = (
    "The paper's method looks at one kind of evidence, and the default at all that the pages have. "
    "It changes none of the other figures."
)
BINS = "B is how finely box positions are read: the page is cut into B × B bins."
Z_AND_P = (
    "z is how many standard deviations (σ) the overlap lies above the shuffles' mean. "
    "p is the share of shuffles that overlap at least as much."
)
LEAK_KINDS = {
    "same_file": ("The same file", "A byte-for-byte copy of its image or PDF"),
    "same_document": ("The same document", "Part of its document"),
    "same_source_image": ("The same source image", "A Roboflow copy of its image"),
    "same_template": ("The same template", "A page of its cluster"),
}
"""Each kind's title, and what the reference split holds for such a page."""
_LITTLE = 0.05
_SPLIT_WORDS = {"train": "training", "valid": "validation"}


@dataclass(frozen=True)
class Answer:
    topic: str
    question: str
    figure: str
    sentence: str


def percent(fraction: float) -> str:
    """Whole points, unless that would round a little to none or most to all."""
    if 0 < fraction < 0.01:
        return "under 0.1%" if fraction < 0.001 else f"{fraction:.1%}"
    return "over 99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def signed(value: float | None) -> str:
    return "–" if value is None else f"{value:+.2f}".replace("-", "−")


def p_value(value: float) -> str:
    return f"{value:.3f}" if value >= 0.0005 else f"{value:.5f}"


def split_word(split: str) -> str:
    """A split's name as it reads in a sentence."""
    return _SPLIT_WORDS.get(split, split)


def contents(dataset: Dataset) -> str:
    return (
        f"{counted(len(dataset), 'page')} in {counted(len(dataset.document_table), 'document')}, "
        f"with {counted(len(dataset.boxes.classes), 'box')}, "
        f"read as {dataset.format_title}"
    )


def split_origin(dataset: Dataset) -> str:
    if dataset.splits == (UNASSIGNED,):
        return "No page is in a split."
    return f"Splits come from {dataset.findings.split_source}."


def accounting(dataset: Dataset) -> str:
    found, empty = dataset.findings, int((dataset.box_counts == 0).sum())
    files = f" Files: {found.rejected_files:,} rejected." if found.rejected_files else ""
    return (
        f"Pages: {len(dataset):,} loaded ({empty:,} with no box, {found.repaired_pages:,} "
        f"repaired), {found.rejected_pages:,} rejected. "
        f"Boxes: {len(dataset.boxes.classes):,} loaded "
        f"({found.repaired_boxes:,} repaired), {found.rejected_boxes:,} rejected.{files}"
    )


def compared(signal: Signal, count: int, noun: str = "page") -> str:
    """`12 annotated test pages`, `1 page with an image`."""
    return f"{count:,} " + signal.pages.format(noun if count == 1 else f"{noun}s")


def compared_pages(signal: Signal) -> str:
    """What the pages that the signal compares are called: `annotated pages`, `compared pages`."""
    return "compared pages" if signal.missed else signal.pages.format("pages")


def finds_little(result: Audit) -> bool:
    return result.overlap is None or result.overlap.fraction < _LITTLE


def clustering(result: Audit) -> str:
    outcome, pages = result.outcome, int(result.clusters.sizes.sum())
    if not pages:
        lack = f"anything for the {result.signal.name} signal" if result.signal.prepare else "a box"
        return f"No page has {lack}, so there is nothing to cluster."
    return (
        f"The {compared(result.signal, pages)} {'falls' if pages == 1 else 'fall'} into "
        f"{counted(outcome.cluster_count, 'cluster')}; the largest has "
        f"{counted(outcome.largest_cluster, 'page')}."
    )


def cluster_pictures(result: Audit) -> str:
    boxed, clustered = result.dataset.box_counts > 0, result.clusters.labels >= 0
    if result.signal.unit != "page" or not boxed[clustered].any():
        return "Each picture is a page of one cluster."
    if boxed[clustered].all():
        return "Each picture overlays the boxes of a cluster's pages."
    return "Each picture is a page of one cluster, with any boxes of its pages overlaid."


def headline(result: Audit) -> str:
    """It never reads as a clean bill while pages of the two splits could not be compared."""
    overlap, roles, missed = result.overlap, result.roles, result.not_compared
    caveat = f" {missed.subject} could not be compared."
    if roles is None:
        return clustering(result) + caveat * bool(missed)
    if overlap is None:
        return f"No overlap could be measured.{caveat * bool(missed)} {clustering(result)}"
    reference, target = split_word(roles.reference), split_word(roles.target)
    total = compared(result.signal, overlap.test_pages, f"{target} page")
    if not overlap.overlap_pages and missed.affects_overlap:
        return (
            f"We cannot tell whether {target} shares a template with {reference}: "
            f"{missed.subject} could not be compared. No match was found among the rest."
        )
    if not overlap.overlap_pages and overlap.test_pages == 1:
        return f"The {total} matches no {reference} page."
    if not overlap.overlap_pages:
        return f"None of the {total} matches a {reference} page."
    verb = "shares" if overlap.overlap_pages == 1 else "share"
    return (
        f"{overlap.overlap_pages:,} of {total} ({percent(overlap.fraction)}) {verb} "
        f"{what_is_shared(result)} with {reference}.{caveat * missed.affects_overlap}"
    )


def what_is_shared(result: Audit) -> str:
    by_document = result.slices is not None and result.slices.by_document.any()
    return "a template or a document" if by_document else "a template"


def overlap_figure(result: Audit) -> str:
    """The overlap for a card, which is never a zero while pages could not be compared."""
    assert result.overlap is not None
    unknown = result.not_compared.affects_overlap and not result.overlap.overlap_pages
    return "Not known" if unknown else percent(result.overlap.fraction)


def at_worst(result: Audit) -> str:
    """How high the pages that could not be compared could take the overlap, if any higher."""
    overlap, highest = result.overlap, result.highest_fraction
    if overlap is None or highest is None or highest <= overlap.fraction:
        return ""
    return f"What could not be compared could take the overlap as high as {percent(highest)}."


def tau(signal: Signal) -> str:
    return (
        f"τ is how similar two {signal.unit}s must be to count as one template: 1 means identical "
        f"{signal.subject}."
    )


def blind_spot(result: Audit) -> str:
    """Where readers might take the result for a clean bill. Else nothing."""
    if result.overlap is None or not finds_little(result):
        return ""
    return f"{result.signal.blind_spot}, so little overlap is no proof of a clean split."


def paper_method(result: Audit) -> str:
    """What the paper's method finds, if the audit is compared with it."""
    if (paper := result.paper) is None or result.roles is None:
        return ""
    signal, found = signal_named(paper.signal), paper.overlap
    field = f" on {paper.grouping.field}" * bool(paper.grouping.field)
    bins = f" and B = {paper.grouping.bins}" * signal.has_bins
    start = f"For comparison, the paper's method ({signal.name}{field}, at τ = {paper.tau:g}{bins})"
    target = split_word(result.roles.target)
    if found is None:
        return f"{start} has no {target} page to compare."
    pages = compared(signal, found.test_pages, f"{target} page")
    return f"{start} finds {found.overlap_pages:,} of {pages} ({percent(found.fraction)})."


def other_leaks(result: Audit) -> str:
    """The leaks that need no signal, if there are any."""
    found = [
        f"{LEAK_KINDS[kind][0].lower()} for {counted(leak.pages, 'page')}"
        for kind, leak in result.leaks.items()
        if leak.pages and kind != "same_template"
    ]
    if not found or result.roles is None:
        return ""
    reference, target = split_word(result.roles.reference), split_word(result.roles.target)
    return f"Besides templates, {reference} and {target} share {', and '.join(found)}."


def against_chance(result: Audit) -> str:
    test = result.permutation
    if test is None:
        return "There is no overlap figure to test against chance."
    observed, mean = percent(test.observed), percent(test.null_mean)
    if test.z is None:
        return f"The overlap is {observed}, and every random split gives {mean}."
    comparison = (
        "more than chance explains"
        if test.above_chance
        else "high, but short of the 3σ bar"
        if test.p_value <= 0.05
        else "lower than chance"
        if test.z < -2
        else "in line with chance"
    )
    return f"The overlap of {observed} is {comparison}: a random split gives about {mean}."


def far_below_chance(result: Audit) -> str:
    """Why the overlap may be so low, where pages were shuffled singly. Else nothing."""
    test, dataset = result.permutation, result.dataset
    if not test or test.z is None or test.z > -3 or len(dataset.document_table) < len(dataset):
        return ""
    return (
        "Each page was shuffled as a document of its own. If several are pages or augmented copies "
        "of one document, that puts chance too high: give a document pattern to keep them together."
    )


def verdict_meaning(result: Audit) -> str:
    if result.verdict is None:
        return ""
    meaning = {
        "refuted": "the split leaks no more than a random one. That does not make the score "
        "sound, since a random split passes however much it leaks",
        "pending": "the overlap is above chance, and the rule needs model scores to go further",
    }[result.verdict]
    return f"By the paper's rule the verdict is “{result.verdict}”: {meaning}."


def answers(result: Audit, verdict: str | None = None) -> list[Answer]:
    """The three questions, or none with no overlap figure. `verdict` is one that scores gave."""
    overlap, test, roles = result.overlap, result.permutation, result.roles
    if overlap is None or roles is None:
        return []
    novel = counted(overlap.novel_pages, "novel page")
    exposure = (
        f"That is {counted(overlap.overlap_pages, 'overlap page')}, against {novel} whose template "
        "is not found in " + split_word(roles.reference)
    )
    if overlap.valid_only_pages:
        exposure += f" (for {overlap.valid_only_pages:,}, it is in validation)"
    exposure = f"{exposure}. {at_worst(result)}".strip()
    if not overlap.overlap_pages:
        effect = "This grouping finds no overlap page, so there are no two slices to compare."
    elif not overlap.novel_pages:
        effect = "No page is novel, so the score says nothing about unseen templates."
    else:
        effect = (
            f"That takes a model's predictions. Evaluate yours: its score on the {novel} "
            "shows how it does on new templates."
        )
    split = "No shuffle left a page to test."
    if test:
        spread = "" if test.z is None else f" (z = {signed(test.z)}, p = {p_value(test.p_value)})"
        verdict = verdict or result.verdict
        caveat = ", which judges the split and not the score: a random split leaks too"
        caveat *= verdict == "refuted"
        split = f"{against_chance(result)[:-1]}{spread}. By the paper's rule: “{verdict}”{caveat}."
    return [
        Answer("Exposure", "How much shares a template?", overlap_figure(result), exposure),
        Answer("Effect", "What does that do to the score?", "Not measured", effect),
        Answer(
            "Split",
            "Is it more than a random split gives?",
            "Not tested" if test is None else "Yes" if test.above_chance else "No",
            split,
        ),
    ]
