"""Tables of a data set and its audit, rounded for reading."""

from collections.abc import Sequence

import pandas as pd

from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.result import Audit, Outcome
from templateleak_core.reports.sentences.audit_text import LEAK_KINDS, p_value, percent, signed
from templateleak_core.scoring.result import Evaluation


def split_table(dataset: Dataset) -> pd.DataFrame:
    table = dataset.summary().map("{:,}".format).reset_index()
    return table.set_axis(["Split", "Documents", "Pages", "With boxes", "Boxes"], axis="columns")


def class_table(dataset: Dataset) -> pd.DataFrame:
    counts = dataset.class_counts.map("{:,}".format).rename_axis("Class")
    return counts.reset_index(allow_duplicates=True)


def slice_size_table(result: Audit) -> pd.DataFrame:
    assert result.slices is not None
    dataset, slices = result.dataset, result.slices
    return pd.DataFrame(
        {
            "Slice": title,
            "Pages": f"{pages.sum():,}",
            "Share": percent(pages.sum() / slices.counts.test_pages),
            "Templates": f"{(result.clusters.count(pages) > 0).sum():,}",
            "Boxes": f"{dataset.box_counts[pages].sum():,}",
        }
        for title, pages in (("Overlap", slices.overlap), ("Novel", slices.novel))
    )


def not_compared_table(result: Audit) -> pd.DataFrame:
    table = result.not_compared.table()
    return table.set_axis(["Not compared", "Split", "Cause"], axis="columns")


def leak_table(result: Audit) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Kind of leak": LEAK_KINDS[kind][0],
            "Pages": f"{leak.pages:,}",
            "The other split holds": LEAK_KINDS[kind][1],
        }
        for kind, leak in result.leaks.items()
    )


def pair_table(result: Audit) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Scored on": row["target"],
            "Trained on": row["reference"],
            "Overlap": f"{row['overlap_pages']:,} of {row['test_pages']:,}",
            "Share": percent(row["fraction"]),
        }
        for row in result.split_pairs.to_dict("records")
    )


def outcome_table(outcomes: Sequence[Outcome], scores: Evaluation | None = None) -> pd.DataFrame:
    """Return a row for each τ: the paper's Table 2 for one outcome, or its Table 3 for a sweep."""
    return pd.DataFrame([_outcome_row(outcome, scores) for outcome in outcomes]).fillna("–")


def _outcome_row(outcome: Outcome, scores: Evaluation | None) -> dict[str, str]:
    tau, overlap, test = outcome.tau, outcome.overlap, outcome.permutation
    row = {"τ": f"{tau:.2f}" if round(tau, 2) == tau else f"{tau:g}"}
    if overlap:
        row["Overlap"] = f"{overlap.overlap_pages:,} of {overlap.test_pages:,}"
        row["Direct"] = f"{overlap.direct_pages:,}"
        row["Observed"] = f"{overlap.fraction:.3f}"
    if test:
        row["Null mean"] = f"{test.null_mean:.3f}"
        row["Null σ"] = f"{test.null_std:.3f}"
        row["z"] = signed(test.z)
        row["p"] = p_value(test.p_value)
        row["Paper's rule"] = str(scores.verdict_at(tau) if scores else outcome.verdict)
    row["Clusters"] = f"{outcome.cluster_count:,}"
    row["Largest"] = f"{outcome.largest_cluster:,}"
    return row
