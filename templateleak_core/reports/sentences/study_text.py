"""Sentences and tables about a retraining study. Scores are shown in points, from 0 to 100."""

from collections.abc import Sequence

import pandas as pd

from templateleak_core.experiments.study.design import ARMS, RESAMPLED, WITHHELD
from templateleak_core.experiments.study.result import Finding
from templateleak_core.reports.sentences import score_text, training_text
from templateleak_core.reports.sentences.score_text import points, signed_points, with_interval

TITLES = {
    RESAMPLED: "Official against resampled splits",
    WITHHELD: "One test set, with and without its templates",
}
ABOUT = {
    RESAMPLED: "The model is trained and tested on the official splits, and again on splits that "
    "share no template. The drop in score is how much the official splits overstate it, though the "
    "two test sets also hold different pages.",
    WITHHELD: "Some of the shared templates are drawn at random. The model is trained twice: once "
    "without their documents, and once with them but without as many unrelated documents. The "
    "effect of memorisation is how much better the second model scores on those templates' test "
    "pages, minus how much better it scores on novel pages.",
}
TABLE_NOTES = {
    RESAMPLED: "Scores are the mean ± the standard deviation across runs. Brackets hold the 95% "
    "interval, which allows for variation between runs and between groups of related test pages.",
    WITHHELD: "The “with” model was trained on the drawn templates, and the “without” model was "
    "not. Brackets hold the 95% interval, which allows for variation between draws and between "
    "groups of related test pages.",
}


def lead_finding(findings: Sequence[Finding]) -> Finding:
    """Pick the finding to headline: the best model's, from the withheld experiment if it ran."""
    return max(
        findings,
        key=lambda f: (f.has_learnt, f.experiment == WITHHELD, f.mean(ARMS[f.experiment][0]) or 0),
    )


def headline(finding: Finding) -> str:
    effect, score = finding.effect, finding.task.metric
    if effect.value is None:
        return f"{finding.model} has no score to compare, because labelled test pages are missing."
    if not finding.has_learnt:
        return f"{finding.model} learnt too little to show what templates are worth."
    if finding.experiment == WITHHELD:
        worth = f"{signed_points(effect.value)} {score} points"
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
        return "The groups of related test pages are too few, or too alike, for an interval."
    interval = score_text.interval_with_doubt(effect)
    return (
        f"The {name} is {signed_points(effect.value)} points. Its 95% interval, over runs and "
        f"groups of test pages, is {interval}."
    )


def method(findings: Sequence[Finding]) -> str:
    lines = [
        f"{finding.model} ran on {finding.device}, with the "
        f"{training_text.preset(finding.recipe)}. {finding.grouping}, seed {finding.seed}."
        for finding in findings
    ]
    lines += [training_text.alignment(finding.aligned) for finding in findings]
    return " ".join(filter(None, dict.fromkeys(lines)))


def by_experiment(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    groups = {name: [f for f in findings if f.experiment == name] for name in ARMS}
    return {name: group for name, group in groups.items() if group}


def model_table(findings: Sequence[Finding]) -> pd.DataFrame:
    """Return a row per model of one experiment. `resampled` gives the paper's Tables 1 and 2."""
    rows = map(_withheld_row if findings[0].experiment == WITHHELD else _resampled_row, findings)
    return pd.DataFrame(rows).fillna("–")


def run_table(findings: Sequence[Finding]) -> pd.DataFrame:
    """Return a row per run of one experiment. `withheld` has a row per draw, which is two runs."""
    if findings[0].experiment == RESAMPLED:
        return pd.DataFrame(
            {"Model": finding.model, "Splits": run.arm, "Run": run.number}
            | {"Training pages": f"{run.train_pages:,}", "Test pages": f"{run.test_pages:,}"}
            | {"Epochs": run.epochs, "Validation": points(run.validation)}
            | {"Test": points(run.score)}
            for finding in findings
            for run in sorted(finding.runs, key=lambda run: run.arm)
        )
    return pd.DataFrame(
        {"Model": f.model, "Draw": seen.number, "Templates": draw.templates}
        | {"Documents dropped": draw.documents, "Test pages": draw.pages}
        | {"Drawn, with → without": f"{points(seen.drawn)} → {points(unseen.drawn)}"}
        | {"Novel, with → without": f"{points(seen.novel)} → {points(unseen.novel)}"}
        | {"Effect": signed_points(draw.effect)}
        for f in findings
        for draw, seen, unseen in zip(f.draws, f.runs[::2], f.runs[1::2], strict=True)
    )


def exact_table(findings: Sequence[Finding]) -> pd.DataFrame:
    """Return a row per run for export, with unrounded scores from 0 to 1."""
    return pd.DataFrame(
        {"experiment": f.experiment, "model": f.model, "metric": f.metric_key} | run
        for f in findings
        for run in f.to_dict()["runs"]
    )


def _resampled_row(finding: Finding) -> dict[str, str]:
    row = {"Model": finding.model}
    for arm in ARMS[RESAMPLED]:
        spread = f"{points(finding.mean(arm))} ± {points(finding.deviation(arm))}"
        row[f"{arm.capitalize()} {finding.task.metric}"] = spread
        if finding.scores(arm, "recall"):
            means = (points(finding.mean(arm, name)) for name in ("precision", "recall"))
            row[f"{arm.capitalize()} P / R"] = " / ".join(means)
    return row | {"Drop": with_interval(finding.effect)}


def _withheld_row(finding: Finding) -> dict[str, str]:
    scores = {
        f"{pages.capitalize()}, {arm}": points(finding.mean(arm, pages))
        for pages in ("drawn", "novel")
        for arm in ARMS[WITHHELD]
    }
    return {"Model": finding.model, **scores, "Effect": with_interval(finding.effect)}
