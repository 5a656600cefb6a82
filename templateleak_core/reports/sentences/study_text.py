"""A retraining study in sentences and tables. Scores are in points. Show them as text."""

from collections.abc import Sequence

import pandas as pd

from templateleak_core.experiments.study.design import ARMS, RESAMPLED, WITHHELD
from templateleak_core.experiments.study.result import Finding
from templateleak_core.reports.sentences import training_text
from templateleak_core.reports.sentences.score_text import (
    change,
    direction,
    points,
    span,
    with_span,
)

TITLES = {
    RESAMPLED: "Official against resampled splits",
    WITHHELD: "One test set, with and without its templates",
}
ABOUT = {
    RESAMPLED: "The model is trained and tested on the official splits, and again on splits that "
    "share no template. The drop is what the official score overstates, though the two test sets "
    "also differ in their pages.",
    WITHHELD: "Some shared templates are drawn. The model is trained once without their documents, "
    "and once without as many unrelated ones. What it gains on their test pages from having seen "
    "them, less what it gains on novel pages, is the effect of memorisation.",
}
READING = {
    RESAMPLED: "Scores are the mean ± the standard deviation across runs. Brackets hold the 95% "
    "interval, which covers the runs and the test groups.",
    WITHHELD: "“With” was trained on the drawn templates, and “without” was not. Brackets hold the "
    "95% interval, which covers the draws and the test groups.",
}


def leading(findings: Sequence[Finding]) -> Finding:
    """The experiment that shows cause, if it was run, for the model that scores best."""
    return max(
        findings,
        key=lambda f: (f.has_learnt, f.experiment == WITHHELD, f.mean(ARMS[f.experiment][0]) or 0),
    )


def headline(finding: Finding) -> str:
    effect, score = finding.effect, finding.task.metric
    if effect.value is None:
        return f"{finding.model} has no score to compare, for want of labelled test pages."
    if not finding.has_learnt:
        return f"{finding.model} learnt too little to show what templates are worth."
    if finding.experiment == WITHHELD:
        worth = f"{change(effect.value)} {score} points"
        return f"Having seen a page's template in training is worth {worth} to {finding.model}."
    official, resampled = (points(finding.mean(arm)) for arm in ARMS[RESAMPLED])
    return (
        f"{finding.model} scores {official} {score} on the official splits, and {resampled} on "
        "splits that share no template."
    )


def certainty(finding: Finding) -> str:
    effect = finding.effect
    name = "effect" if finding.experiment == WITHHELD else "drop"
    if effect.low is None:
        return "The test groups are too few, or too alike, for an interval."
    doubt = "" if direction(effect) else ", so it could be nothing"
    return f"The {name}'s 95% interval, over runs and test groups, is {span(effect)}{doubt}."


def method(findings: Sequence[Finding]) -> str:
    lines = [
        f"{own.model} ran on {own.device}, with the {training_text.recipe(own.recipe)}. "
        f"{own.grouping}, seed {own.seed}."
        for own in findings
    ]
    lines += [training_text.alignment(own.aligned) for own in findings]
    return " ".join(filter(None, dict.fromkeys(lines)))


def by_experiment(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    found = {name: [own for own in findings if own.experiment == name] for name in ARMS}
    return {name: own for name, own in found.items() if own}


def model_table(findings: Sequence[Finding]) -> pd.DataFrame:
    """For one experiment. Resampled gives the paper's Tables 1 and 2, side by side."""
    rows = map(_withheld_row if findings[0].experiment == WITHHELD else _resampled_row, findings)
    return pd.DataFrame(rows).fillna("–")


def run_table(findings: Sequence[Finding]) -> pd.DataFrame:
    """For one experiment: a row for each run, or for each draw's two."""
    if findings[0].experiment == RESAMPLED:
        return pd.DataFrame(
            {"Model": own.model, "Splits": run.arm, "Run": run.number}
            | {"Training pages": f"{run.train_pages:,}", "Test pages": f"{run.test_pages:,}"}
            | {
                "Epochs": run.epochs,
                "Validation": points(run.validation),
                "Test": points(run.score),
            }
            for own in findings
            for run in sorted(own.runs, key=lambda run: run.arm)
        )
    return pd.DataFrame(
        {"Model": own.model, "Draw": seen.number, "Templates": draw.templates}
        | {"Documents dropped": draw.documents, "Test pages": draw.pages}
        | {"Drawn, with → without": f"{points(seen.drawn)} → {points(unseen.drawn)}"}
        | {
            "Novel, with → without": f"{points(seen.novel)} → {points(unseen.novel)}",
            "Effect": change(draw.effect),
        }
        for own in findings
        for draw, seen, unseen in zip(own.draws, own.runs[::2], own.runs[1::2], strict=True)
    )


def exact_table(findings: Sequence[Finding]) -> pd.DataFrame:
    """Every run, with scores from 0 to 1."""
    return pd.DataFrame(
        {"experiment": own.experiment, "model": own.model, "metric": own.metric_key} | run
        for own in findings
        for run in own.to_dict()["runs"]
    )


def _resampled_row(finding: Finding) -> dict[str, str]:
    row = {"Model": finding.model}
    for arm in ARMS[RESAMPLED]:
        spread = f"{points(finding.mean(arm))} ± {points(finding.deviation(arm))}"
        row[f"{arm.capitalize()} {finding.task.metric}"] = spread
        if finding.scores(arm, "recall"):
            own = (points(finding.mean(arm, name)) for name in ("precision", "recall"))
            row[f"{arm.capitalize()} P / R"] = " / ".join(own)
    return row | {"Drop": with_span(finding.effect)}


def _withheld_row(finding: Finding) -> dict[str, str]:
    scores = {
        f"{pages.capitalize()}, {arm}": points(finding.mean(arm, pages))
        for pages in ("drawn", "novel")
        for arm in ARMS[WITHHELD]
    }
    return {"Model": finding.model, **scores, "Effect": with_span(finding.effect)}
