"""Choose the one step that a report advises, and say what it costs. docs/method.md has the rule."""

from templateleak_core._runtime.messages import counted
from templateleak_core.reports.html.blocks import Step
from templateleak_core.reports.html.subject import Subject
from templateleak_core.reports.sentences.audit_text import has_little_overlap, role_words
from templateleak_core.similarity.settings import DEFAULT_SIGNAL
from templateleak_core.similarity.signals.registry import SIGNALS

_ENOUGH_PAGES = 200
"""With this many pages, a share has a 95% interval of about ±7 points at its widest."""
_NEARLY_ALL = 0.9
"""With more than this share of the pages in one template, no split of them is of use."""
_ON_FIX = "TemplateLeak does it on the Fix screen, or with the command “templateleak split”."


def next_step(subject: Subject) -> Step:
    audit = subject.audit
    overlap, (reference, target) = audit.overlap, role_words(audit)
    if audit.roles is None:
        return Step(
            "Split the data by template, so that training and test share none.",
            "No page is lost. If it has splits already, name them on the Load screen instead.",
            _ON_FIX,
            "Make a split",
            "fix",
            "resplit",
        )
    # The user's own templates or embeddings are not among `SIGNALS`.
    is_narrow = audit.signal.name in SIGNALS and audit.signal.name != DEFAULT_SIGNAL
    if is_narrow and (overlap is None or has_little_overlap(audit)):
        return Step(
            f"Audit again with the default signal, {DEFAULT_SIGNAL}, to look for missed templates.",
            "One more audit.",
            "It uses all the evidence that the pages have.",
        )
    if overlap and overlap.overlap_pages and overlap.novel_pages >= _ENOUGH_PAGES:
        total = len(audit.dataset.split_pages(audit.roles.target))
        return Step(
            f"Score models only on the {target} pages whose template is new.",
            f"No retraining, but {target} shrinks from {counted(total, 'page')} to at most "
            f"{overlap.novel_pages:,}.",
            _ON_FIX,
            "Keep the new pages",
            "fix",
            "filter-test",
        )
    if overlap and overlap.overlap_pages and (audit.outcome.largest_share or 0) > _NEARLY_ALL:
        return Step(
            f"Nearly all pages have one template, so collect documents of others for {target}.",
            "Labelling the new documents. First check that the pages really are alike.",
            "The Tune screen shows the least alike.",
            "Check the pages",
            "tune",
        )
    if any(leak.pages for leak in audit.leaks.values()):
        return Step(
            f"Split the data again so that no template is in both {reference} and {target}, then "
            "retrain and score again.",
            "One retraining. No page is lost, but new scores cannot be compared with old ones.",
            _ON_FIX,
            "Split it again",
            "fix",
            "resplit",
        )
    if audit.not_compared.affects_overlap or overlap is None:
        return _compare_the_rest(subject)
    if not (subject.review and subject.review.estimates):
        return Step(
            "Check a sample of pages by eye, for missed templates.",
            "Judging about 40 pairs of pages. No retraining.",
            "TemplateLeak picks the pairs on the Review screen.",
            "Check a sample",
            "review",
        )
    return Step(
        "Repeat this audit whenever the data changes.",
        "One command, which can run as an automatic check.",
        "The command is “templateleak audit --fail-above”.",
    )


def _compare_the_rest(subject: Subject) -> Step:
    audit = subject.audit
    if audit.not_compared:
        action = "Repair or remove what could not be compared, and audit again."
        cost = f"Looking at {audit.not_compared.subject}. No retraining."
        how = "The Overview screen and the full report list them."
        return Step(action, cost, how, "See the files", "load")
    action = "Check that both splits have pages that are not blank."
    return Step(action, "A look at the files.", "The Load screen shows some.", "See them", "load")
