"""Sentences and tables about a re-split: what it would cost, and what it did."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from templateleak_core._runtime.messages import counted, listed
from templateleak_core.leakage.resplitting.checking import is_default
from templateleak_core.leakage.resplitting.result import FamilyOverlap, Resplit
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.sentences.audit_text import Answer, percent, split_word
from templateleak_core.similarity.settings import DEFAULT_SIGNAL

_SUMMARIES = {
    "resplit": "Assign each template to one split.",
    "filter-test": "Keep only the novel test pages.",
    "prune-train": "Drop the training documents that leak.",
}


def costs(plans: Mapping[str, Resplit | str]) -> list[Answer]:
    """Return a card for each strategy. A string in place of a plan says why it is not possible."""
    return [
        Answer(strategy, _SUMMARIES[strategy], "Not possible", plan)
        if isinstance(plan, str)
        else cost(plan)
        for strategy, plan in plans.items()
    ]


def cost(plan: Resplit) -> Answer:
    strategy, before = plan.splitting.strategy, plan.before
    dataset, splits = before.dataset, next(iter(plan.assignment.by_fold.values()))
    if strategy == "resplit" or before.roles is None:
        new = np.array(plan.assignment.names)[splits]
        moved = int((new != np.array(dataset.splits)[dataset.page_splits]).sum())
        sentence = (
            f"{moved:,} of {counted(len(dataset), 'page')} change split. Needs retraining, and "
            "scores cannot be compared with old ones."
        )
        return Answer(strategy, _SUMMARIES[strategy], "No page lost", sentence)
    split = before.roles.target if strategy == "filter-test" else before.roles.reference
    pages = dataset.split_pages(split)
    dropped = int((splits[pages] < 0).sum())
    figure = f"{percent(dropped / len(pages))} of {split_word(split)} lost"
    consequence = (
        "No retraining, but a smaller test set gives a noisier score."
        if strategy == "filter-test"
        else "Needs retraining on less data. The test set stays as it is."
    )
    kept = f"Keeps {len(pages) - dropped:,} of {counted(len(pages), 'page')}."
    return Answer(strategy, _SUMMARIES[strategy], figure, f"{kept} {consequence}")


def outcome(result: Resplit) -> str:
    """State the overlap of a re-split that has been exported. With folds, give the worst one's."""
    before, audits = result.before.overlap, list(result.audits.values())
    measured = [audit.overlap for audit in audits if audit.overlap]
    if not measured:
        unmeasured = "The export is written, but it does not have two splits with pages to compare."
        return f"{unmeasured} {_default_check(result)}".strip()
    worst = max(measured, key=lambda overlap: overlap.fraction)
    signal = audits[0].signal
    comparable = before and signal is result.before.signal
    start = f"went from {percent(before.fraction)} to" if before and comparable else "is"
    where = f"each of the {len(audits)} folds" if len(audits) > 1 else "the export"
    most = " at most" if len(audits) > 1 and worst.fraction > 0 else ""
    figure = f"{start} {percent(worst.fraction)}{most}"
    sentence = f"On a fresh audit of {where}, the overlap {figure}, by the {signal.name} signal."
    return f"{sentence} {_default_check(result)}".strip()


def missing_images(plan: Resplit) -> str:
    """Warn, before anything is written, of the pages that the export will have no image for."""
    dataset = plan.before.dataset
    kept = np.any([splits >= 0 for splits in plan.assignment.by_fold.values()], axis=0)
    if not len(blank := np.flatnonzero(kept & ~dataset.pictured_pages)):
        return ""
    if len(blank) == kept.sum():
        return "No page has an image, so the export will have none."
    names = listed(map(dataset.page_name, blank[:10].tolist()), len(blank))
    return f"The export will have no image for {counted(len(blank), 'page')}: {names}."


def editions_left(plan: Resplit, overlap: FamilyOverlap | None, remedy: str) -> str:
    """Say how much a plan leaves to other editions of a form. `remedy` names the setting."""
    if not (overlap and overlap.overlap_pages):
        return ""
    pages = counted(overlap.test_pages, f"{split_word(overlap.target)} page")
    where = "the worst fold" if len(plan.assignment.by_fold) > 1 else "the new splits"
    return (
        f"In {where}, {overlap.overlap_pages:,} of {pages} "
        f"({percent(overlap.overlap_pages / overlap.test_pages)}) will have another edition of "
        f"their form in {split_word(overlap.reference)}. To score forms that are wholly new, "
        f"{remedy}."
    )


def pending_check(plan: Resplit) -> str:
    """Warn that an unwritten plan, made with another signal or τ, has yet to pass the default."""
    if is_default(plan.before.settings):
        return ""
    return (
        f"The plan removes only the leaks that the {plan.before.signal.name} signal finds at τ = "
        f"{plan.before.settings.tau:g}. Once written, it is checked with the default signal, "
        f"{DEFAULT_SIGNAL}."
    )


def _default_check(result: Resplit) -> str:
    """Say what the default signal finds if another made the plan, and what it could not compare."""
    check, sentences = result.check, []
    assert check is not None and result.after is not None
    if not is_default(result.after.settings):
        default = f"the default signal, {DEFAULT_SIGNAL},"
        if (found := check.overlap) is None:
            sentences.append(f"It could not be checked: {default} has nothing to compare.")
        elif found.overlap_pages:
            sentences.append(
                f"But it still leaks: {default} finds an overlap of {found.overlap_pages:,} of "
                f"{counted(found.test_pages, 'page')} ({percent(found.fraction)})."
            )
        else:
            sentences.append(f"{default.capitalize()} finds no overlap.")
    if check.not_compared.affects_overlap:
        sentences.append(f"{check.not_compared.subject} could not be compared, and may still leak.")
    return " ".join(sentences)


def before_and_after(result: Resplit) -> list[Answer]:
    """Return the Before and After cards, or none for folds or if the source had no figure."""
    audits = {"Before": result.before, "After": result.after}
    return [
        Answer(
            topic,
            "How much shares a template?",
            audit_text.overlap_figure(audit),
            f"{audit_text.headline(audit)} {counted(len(audit.dataset), 'page')} in all.",
        )
        for topic, audit in audits.items()
        if audit and audit.overlap and result.before.overlap and len(result.audits) == 1
    ]


def size_table(plan: Resplit) -> pd.DataFrame:
    summary, total = plan.summary(), len(plan.before.dataset)
    table = summary.filter(["fold", "split"]).rename(columns=str.capitalize)
    for unit in ("documents", "pages", "boxes"):
        pairs = zip(summary[f"{unit}_before"], summary[f"{unit}_after"], strict=True)
        table[unit.capitalize()] = [f"{old:,} → {new:,}" for old, new in pairs]
    folds = summary.get("fold", np.zeros(len(summary)))
    kept = summary.groupby(folds)["pages_after"].transform("sum")
    shares = zip(summary["pages_before"] / total, summary["pages_after"] / kept, strict=True)
    return table.assign(Share=[f"{old:.1%} → {new:.1%}" for old, new in shares])


def class_table(plan: Resplit) -> pd.DataFrame:
    """Return each class's share in each new split. With folds, it shows the first."""
    shares = plan.class_shares(next(iter(plan.assignment.by_fold.values()))).dropna(how="all")
    return shares.map("{:.1%}".format).rename_axis("Class").reset_index(allow_duplicates=True)


def overlap_table(result: Resplit) -> pd.DataFrame:
    """Return the overlap before and after, for every pair of splits."""

    def column(audit: Audit) -> pd.Series:
        pairs = audit.split_pairs.set_index(["target", "reference"])
        rows = zip(pairs["overlap_pages"], pairs["test_pages"], pairs["fraction"], strict=True)
        return pd.Series(
            [f"{n:,} of {total:,} ({percent(f)})" for n, total, f in rows], pairs.index, "str"
        )

    after = {name or "After": audit for name, audit in result.audits.items()}
    columns = {"Before": result.before} | after
    table = pd.concat({title: column(audit) for title, audit in columns.items()}, axis="columns")
    return table.fillna("–").rename_axis(["Scored on", "Trained on"]).reset_index()
