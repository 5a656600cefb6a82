"""An evaluation's tables, in points and rounded for reading."""

import pandas as pd

from templateleak_core.metric import MAP
from templateleak_core.predictions.classes import LEFT_OUT
from templateleak_core.predictions.truth import FIELDS, WORDS
from templateleak_core.scoring.boxes import BoxScore
from templateleak_core.scoring.entities import EntityScore
from templateleak_core.scoring.model import SliceScore
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.views.score_wording import change, points, span, with_span
from templateleak_core.views.wording import signed

_MATCHED_BY = {
    "name": "name",
    "id": "id",
    "position": "place in the class list",
    "choice": "your choice",
    "none": "no match",
}


def slice_table(model: ModelScores) -> pd.DataFrame:
    """The paper's Table 1. The uncapped score is shown where the cap has left anything out."""
    capped = any(isinstance(p, BoxScore) and p.uncapped != p.score for p in model.slices.values())
    items = model.source.metric.items.capitalize()

    def scores(part: SliceScore) -> dict[str, float | None]:
        if isinstance(part, EntityScore):
            own = {"F1": part.score, "Precision": part.precision, "Recall": part.recall}
            types = part.per_class if len(part.per_class) > 1 else {}
            return own | {f"{name} F1": score for name, score in types.items()}
        assert isinstance(part, BoxScore)
        return {
            "mAP": part.score,
            **({"Uncapped": part.uncapped} if capped else {}),
            "AP50": part.ap50,
            **{f"{name} AP": score for name, score in part.per_class.items()},
        }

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
    metric = model.source.metric
    columns = ["Slice", "Pages", metric.items.capitalize(), metric.title, "95% interval"]
    return pd.DataFrame(rows, columns=columns)


def class_score_table(model: ModelScores) -> pd.DataFrame:
    if model.source.metric is not MAP:
        return _type_table(model)
    columns = {
        model.slice_titles[name]: {label: points(score) for label, score in part.per_class.items()}
        for name, part in model.slices.items()
    }
    return pd.DataFrame(columns).rename_axis("AP by class").reset_index()


def _type_table(model: ModelScores) -> pd.DataFrame:
    """An extractor's precision, recall and F1 for each type of entity."""
    rows = {
        model.slice_titles[name]: {
            label: " / ".join(
                points(own[label])
                for own in (part.per_class_precision, part.per_class_recall, part.per_class)
            )
            for label in part.per_class
        }
        for name, part in model.slices.items()
        if isinstance(part, EntityScore)
    }
    return pd.DataFrame(rows).rename_axis("Precision / recall / F1").reset_index()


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
        return f"{value:.1f}" if measure in (FIELDS, WORDS) else f"{value * 100:.3g}%"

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
