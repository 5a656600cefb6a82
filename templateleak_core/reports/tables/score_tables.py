"""An evaluation's tables, in points and rounded for reading."""

import pandas as pd

from templateleak_core.reports.sentences.audit_text import signed
from templateleak_core.reports.sentences.score_text import change, points, span, with_span
from templateleak_core.scoring.predictions.classes import LEFT_OUT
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
    """The paper's Table 1. The uncapped score is shown where the cap has left anything out."""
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
        rows.append(
            {"Slice": "Overlap − novel", "Pages": "", items: ""}
            | {
                title: "–"
                if score is None or (other := novel[title]) is None
                else change(score - other)
                for title, score in overlap.items()
            }
        )
    return pd.DataFrame(rows)


def interval_table(model: ModelScores) -> pd.DataFrame:
    rows = []
    for name, part in model.slices.items():
        own = model.intervals[name]
        interval = "–" if own.low is None else f"{points(own.low)} to {points(own.high)}"
        counts = f"{part.pages:,}", f"{part.items:,}"
        rows.append((model.slice_titles[name], *counts, points(part.score), interval))
    for title, estimate in (("Gap", model.gap), ("Inflation", model.inflation)):
        if estimate.value is not None:
            rows.append((title, "", "", change(estimate.value), span(estimate) or "–"))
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
        | {"Gap": with_span(model.gap), "Inflation": with_span(model.inflation)}
        | (
            {"Rank → novel": f"{full.index(model.name) + 1} → {novel.index(model.name) + 1}"}
            if novel
            else {}
        )
        for model in result.models
    )


def confound_table(result: Evaluation) -> pd.DataFrame:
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
    names = model.scored.truth.class_names
    return pd.DataFrame(
        [
            (
                m.id,
                m.name or "",
                None if m.index == LEFT_OUT else names[m.index],
                _MATCHED_BY[m.method],
            )
            for m in model.scored.predictions.classes
        ],
        columns=["Predicted id", "Predicted name", "Scored as", "Matched by"],
    )


def mapping_sentence(model: ModelScores) -> str:
    found, names = model.scored.predictions, model.scored.truth.class_names
    classes = ", ".join(
        f"{m.name or m.id} → {'left out' if m.index == LEFT_OUT else names[m.index]}"
        for m in found.classes
    )
    return (
        f"Read as {found.kind}. Pages: {found.matched_pages:,} matched by {found.page_method}, "
        f"{found.unmatched_pages:,} unmatched. Classes: {classes or 'none'}."
    )
