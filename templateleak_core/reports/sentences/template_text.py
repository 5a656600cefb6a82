"""Sentences about the catalogue of templates, and about a model's scores on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from templateleak_core._runtime.messages import counted, joined
from templateleak_core.leakage.catalogue import Catalogue
from templateleak_core.leakage.templates.editions import Changes
from templateleak_core.reports.sentences.audit_text import clustering, percent, role_words
from templateleak_core.reports.sentences.score_text import points
from templateleak_core.scoring.result import Evaluation, ModelScores

ORDER_HELP = (
    "The order allows for chance: a template with few test pages has a wide interval, and comes "
    "first only if it is weak even so."
)
LEARNING_HELP = (
    "Each dot is a template, larger with more test pages. Where the line levels off, further "
    "examples of a template add little."
)
P_HELP = "p is how often chance gives such a drop on any template, if the models are equally good."
COMPARISON_HELP = (
    "A template has regressed if it drops by more than is allowed, and by more than chance "
    "explains among so many templates."
)


def headline(catalogue: Catalogue) -> str:
    audit = catalogue.audit
    if not len(catalogue):
        return clustering(audit)
    unit, repeated = audit.signal.unit, int((audit.unit_counts > 1).sum())
    sentence = (
        f"{counted(len(catalogue), 'template')}: {repeated:,} {'on' if unit == 'page' else 'in'} "
        f"more than one {unit}"
    )
    if roles := audit.roles:
        shared = int(audit.shared_clusters.sum())
        sentence += f", and {shared:,} in both {roles.reference} and {roles.target}"
    return sentence + "."


def summary(catalogue: Catalogue) -> str:
    parts = _concentration(catalogue), _missing(catalogue), _by_family(catalogue)
    return " ".join(filter(None, parts))


def _concentration(catalogue: Catalogue) -> str:
    if len(catalogue) < 2:
        return ""
    count = catalogue.templates_in_half
    largest = "The largest holds" if count == 1 else f"The largest {count:,} hold"
    return f"{largest} half of the compared pages."


def _missing(catalogue: Catalogue) -> str:
    """Count the templates that only one of the reference and the target split has."""
    if not catalogue.missing_from:
        return ""
    reference, target = role_words(catalogue.audit)
    untrained, untested = (int(flags.sum()) for flags in catalogue.missing_from.values())
    return (
        f"{counted(untrained, f'{target} template')} {'is' if untrained == 1 else 'are'} missing "
        f"from {reference}, and {counted(untested, f'{reference} template')} from {target}."
    )


def _by_family(catalogue: Catalogue) -> str:
    """Give the overlap with the editions of a form counted as one."""
    audit, count = catalogue.audit, catalogue.family_count
    if count == len(catalogue):
        return "No two are editions of one form." if count > 1 else ""
    sentence = f"With the editions of a form joined, they make {counted(count, 'family')}"
    if overlap := audit.overlap:
        pages, (_, target) = int(audit.family_overlap.sum()), role_words(audit)
        share = percent(pages / overlap.test_pages)
        sentence += (
            f", and {pages:,} of {overlap.test_pages:,} {target} pages overlap: {share}, against "
            f"{percent(overlap.fraction)} by template"
        )
    return sentence + "."


def changes(found: Changes) -> str:
    """Sum up how the second of two editions differs from the first."""
    parts = [
        counted(abs(count), f"{'more' if count > 0 else 'fewer'} {name} box")
        for name, count in found.boxes.items()
    ]
    if found.has_words:
        added, removed = (
            counted(len(side.corners), "word") for side in (found.added, found.removed)
        )
        parts.insert(0, f"{added} added, {removed} removed")
    return f"From the first to the second: {joined(parts)}." if parts else ""


def weakest(result: Evaluation, model: ModelScores) -> str:
    table = result.by_template(model.name)
    if table.empty:
        return f"No template has a {result.task.item} to find in {result.slicing.truth.split}."
    if table["score"].round(3).nunique() == 1:
        score = points(table["score"].iloc[0])
        return f"{model.name} scores {score} {result.task.metric} on every template."
    row, pages = table.iloc[0], counted(int(table["test_pages"].iloc[0]), "page")
    found = f"{row['template']}: {points(row['score'])} {result.task.metric} on {pages}"
    if result.template_scores(model).has_weak_spot:
        return f"The clearest weak spot of {model.name} is {found}."
    return f"The likeliest weak spot of {model.name} is {found}. That could be chance."


def means(result: Evaluation, model: ModelScores) -> str:
    scores = result.template_scores(model)
    if len(scores.scores) < 2:
        return ""
    return (
        f"The mean over {len(scores.scores):,} templates is {points(scores.mean_over_templates)}, "
        f"and the mean over pages is {points(scores.mean_over_pages)}. Both score each template by "
        f"itself, unlike the overall {points(model.slices['full'].score)}, which pools all pages."
    )


def score_line(result: Evaluation, row: Mapping[Any, Any]) -> str:
    """Give the score in a row of `by_template`, with its interval."""
    limits = f"{points(row['low'])} to {points(row['high'])}"
    return f"{points(row['score'])} {result.task.metric} ({limits})"


def drop_line(row: Mapping[Any, Any]) -> str:
    """Give the two scores in a row of `compare`."""
    return f"{points(row['old'])} → {points(row['new'])}"


def regressions(result: Evaluation, old: str, new: str, amount: float) -> str:
    """Say whether the score has regressed, and name the surest template."""
    table = result.compare(old, new, amount=amount)
    rows, parts = table[table["regressed"]].to_dict("records"), []
    if result.has_fallen(old, new, amount):
        means = {key: np.average(table[key], weights=table["test_pages"]) for key in ("old", "new")}
        parts.append(f"as a whole (mean over pages {drop_line(means)})")
    if rows:
        others = f" and {counted(len(rows) - 1, 'other template')}" if len(rows) > 1 else ""
        parts.append(f"on {rows[0]['template']} ({drop_line(rows[0])}){others}")
    if parts:
        return f"From {old} to {new}, the score regressed {', and '.join(parts)}."
    beyond = f"by more than {points(amount)} points and " if amount else ""
    return (
        f"From {old} to {new}, none of {counted(len(table), 'template')} drops {beyond}by more "
        "than chance explains."
    )
