"""An evaluation's tables, in points and rounded for reading."""

import pandas as pd

from templateleak_core.reports.sentences.audit_text import signed
from templateleak_core.reports.sentences.score_text import (
    interval,
    points,
    signed_points,
    with_interval,
)
from templateleak_core.scoring.predictions.mapping import LEFT_OUT
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.scoring.task import SliceScore

_MATCHED_BY = {
    "name": "name",
    "id": "id",
    "position": "place in the class list",
    "choice": "your choice",
    "none": "no match",
}


def slice_table(model: ModelScores) -> pd.DataFrame:
    """Return the paper's Table 1. The score without a cap on boxes shows only if it differs."""
    parts, items = model.slices.values(), model.source.task.items.capitalize()
    hidden = {
        title
        for title in model.slices["full"].shown_if_different
        if all(part.columns()[title] == part.score for part in parts)
    }

    def scores(part: SliceScore) -> dict[str, float | None]:
        return {title: score for title, score in part.columns().items() if title not in hidden}

    rows = [
        {"Slice": model.slice_titles[name], "Pages": f"{part.pages:,}", items: f"{part.items:,}"}
        | {title: points(score) for title, score in scores(part).items()}
        for name, part in model.slices.items()
    ]
    if model.gap.value is not None:
        overlap, novel = scores(model.slices["overlap"]), scores(model.slices["novel"])
        gaps = {
            title: "–" if a is None or (b := novel[title]) is None else signed_points(a - b)
            for title, a in overlap.items()
        }
        rows.append({"Slice": "Overlap − novel", "Pages": "", items: ""} | gaps)
    return pd.DataFrame(rows)


def interval_table(model: ModelScores) -> pd.DataFrame:
    rows = []
    for name, part in model.slices.items():
        score = model.intervals[name]
        limits = "–" if score.low is None else f"{points(score.low)} to {points(score.high)}"
        counts = f"{part.pages:,}", f"{part.items:,}"
        rows.append((model.slice_titles[name], *counts, points(part.score), limits))
    for title, estimate in (("Gap", model.gap), ("Inflation", model.inflation)):
        if estimate.value is not None:
            rows.append((title, "", "", signed_points(estimate.value), interval(estimate) or "–"))
    task = model.source.task
    columns = ["Slice", "Pages", task.items.capitalize(), task.metric, "95% interval"]
    return pd.DataFrame(rows, columns=columns)


def class_score_table(model: ModelScores) -> pd.DataFrame:
    columns = {
        model.slice_titles[name]: {
            label: " / ".join(points(figures[label]) for figures in part.class_figures())
            for label in part.per_class
        }
        for name, part in model.slices.items()
    }
    return pd.DataFrame(columns).rename_axis(model.slices["full"].class_heading).reset_index()


def model_table(result: Evaluation) -> pd.DataFrame:
    full, novel = result.ranking("full") or [], result.ranking("novel")
    return pd.DataFrame(
        {"Model": model.name}
        | {model.slice_titles[name]: points(part.score) for name, part in model.slices.items()}
        | {"Gap": with_interval(model.gap), "Inflation": with_interval(model.inflation)}
        | (
            {"Rank → novel": f"{full.index(model.name) + 1} → {novel.index(model.name) + 1}"}
            if novel
            else {}
        )
        for model in result.models
    )


def confound_table(result: Evaluation) -> pd.DataFrame:
    """Return how the two slices differ in what makes a page hard."""

    def shown(measure: str, value: float) -> str:
        return f"{value:.1f}" if " per " in measure else f"{value * 100:.3g}%"

    return pd.DataFrame(
        {
            "Mean over pages": row.measure,
            "Overlap": shown(row.measure, row.overlap),
            "Novel": shown(row.measure, row.novel),
            "Cohen's d": signed(row.d),
        }
        for row in result.confounds.measures
    )


def mapping_table(model: ModelScores) -> pd.DataFrame:
    """Return how each predicted class was matched to a class of the data set."""
    names = model.scored.truth.class_names
    rows = [
        (m.id, m.name or "", None if m.index == LEFT_OUT else names[m.index], _MATCHED_BY[m.method])
        for m in model.scored.predictions.classes
    ]
    return pd.DataFrame(rows, columns=["Predicted id", "Predicted name", "Scored as", "Matched by"])
