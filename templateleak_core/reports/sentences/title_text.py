"""Sentences and tables about the title detector's results."""

from collections.abc import Mapping, Sequence

import pandas as pd

from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Title
from templateleak_core.reports.sentences.score_text import points, signed_points
from templateleak_core.titles.groups import GROUPS
from templateleak_core.titles.scores import Tally, Validation

UNITS = ("document", "template")
MEASURES = (
    "Title F1, from 0 to 100, counts whole titles, ignoring leading numbering, case and "
    "punctuation. Macro F1 is the paper's measure, over segments of text."
)


def titles_found(name: str, titles: Sequence[Title], pages: int) -> str:
    if not titles:
        return f"No title was found in the {counted(pages, 'page')} of {name}."
    levels = counted(max(title.depth for title in titles), "level")
    return f"{name} has {counted(len(titles), 'title')} on {levels}, in {counted(pages, 'page')}."


def validation_headline(validations: Sequence[Validation]) -> str:
    """Compare title F1 on held-out documents (the first validation) and held-out templates."""
    if not validations:
        return "Cross-validation needs at least two documents with titles."
    first, *rest = validations
    start = f"Title F1 is {points(first.total.titles.f1)} on documents that training has not seen"
    if not rest:
        return f"{start}. They all share one template, so none can be held out."
    if rest[0].units == first.units:
        return f"{start}. No two of them share a template."
    unseen = rest[0].total.titles.f1
    gap = signed_points(unseen - first.total.titles.f1)
    return f"{start}, and {points(unseen)} on unseen templates ({gap})."


def validation_table(validations: Sequence[Validation]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Held out": counted(validation.units, validation.unit),
            "Folds": str(validation.folds),
            "Title F1": points(validation.total.titles.f1),
            "Precision": points(validation.total.titles.precision),
            "Recall": points(validation.total.titles.recall),
            "F1 as written": points(validation.total.as_written.f1),
            "Macro F1": points(validation.total.macro_f1),
        }
        for validation in validations
    )


def ablation_table(whole: Tally, without: Mapping[str, Tally]) -> pd.DataFrame:
    """Return the paper's ablation: the scores with all features, then the change without each."""
    rows = [("ALL", "", points(whole.macro_f1), points(whole.titles.f1))]
    for group, tally in without.items():
        macro, titles = tally.macro_f1 - whole.macro_f1, tally.titles.f1 - whole.titles.f1
        rows.append((group, GROUPS[group], signed_points(macro), signed_points(titles)))
    return pd.DataFrame(rows, columns=["Without", "Features", "Macro F1", "Title F1"])
