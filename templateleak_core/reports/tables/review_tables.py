"""Tables of a review and of known groups, rounded for reading."""

import pandas as pd

from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.review.estimates import agreement
from templateleak_core.leakage.review.known_groups import best_rows
from templateleak_core.leakage.review.labels import label_table
from templateleak_core.leakage.review.queue import Review
from templateleak_core.reports.sentences.audit_text import percent
from templateleak_core.similarity.signals.registry import SIGNALS


def labels_shown(dataset: Dataset, labels: pd.DataFrame, review: Review | None) -> pd.DataFrame:
    """Return the labels for display, newest first. Rows keep their index in `labels`."""
    table, weights = label_table(dataset, labels), pd.Series(float("nan"), labels.index)
    if review:
        by_row = pd.Series(review.weights, review.sample.rows)
        weights.update(review.frame_labels["row"].astype("int64").map(by_row))
    columns = {
        "Answer": table["answer"].str.capitalize(),
        "First page": table["first_page"],
        "Second page": table["second_page"],
        "Similarity": table["similarity"].round(2),
        "Weight": weights.map("{:,.1f}".format).where(weights.notna(), "not used"),
        "Reviewer": table["reviewer"],
        "Drawn under": table["settings"].replace("", "imported"),
        "Time (UTC)": table["time"].str[:16].str.replace("T", " "),
    }
    return pd.DataFrame(columns)[::-1]


def agreement_table(labels: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Reviewers": f"{row['first']} and {row['second']}",
            "Pairs in common": f"{row['pairs']:,}",
            "Same answer": percent(row["agreed"]),
            "Cohen's κ": _share(row["kappa"]),
        }
        for row in agreement(labels).to_dict("records")
    )


def signal_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Return two rows for each signal: its scores at its default τ, and at its best τ."""
    rows = []
    for best in best_rows(scores).to_dict("records"):
        default = SIGNALS[best["signal"]].default_tau
        usual = scores[(scores["signal"] == best["signal"]) & (scores["tau"] == default)]
        for kind, row in (*(("default", r) for r in usual.to_dict("records")), ("best", best)):
            shares = (_share(row[key]) for key in ("precision", "recall", "f1"))
            rows.append((row["signal"], f"{row['tau']:.2f} ({kind})", *shares))
    return pd.DataFrame(rows, columns=["Signal", "τ", "Precision", "Recall", "Pairwise F1"])


def _share(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.2f}"
