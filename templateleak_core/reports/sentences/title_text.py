"""The title detector's results, as sentences and tables."""

from collections.abc import Mapping, Sequence

import pandas as pd

from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.dataset import Title
from templateleak_core.reports.sentences.score_text import change, points
from templateleak_core.titles.groups import GROUPS
from templateleak_core.titles.scores import Tally, Validation

UNITS = ("document", "template")
MEASURES = (
    "Title F1, from 0 to 100, counts whole titles, ignoring leading numbering, case and "
    "punctuation. Macro F1 is the paper's measure, over segments of text."
)


def found(name: str, titles: Sequence[Title], pages: int) -> str:
    if not titles:
        return f"No title was found in the {counted(pages, 'page')} of {name}."
    levels = counted(max(title.depth for title in titles), "level")
    return f"{name} has {counted(len(titles), 'title')} on {levels}, in {counted(pages, 'page')}."


def comparison(validations: Sequence[Validation]) -> str:
    if not validations:
        return "Cross-validation takes two documents with titles."
    first, *rest = validations
    start = f"Title F1 is {points(first.total.titles.f1)} on documents that training has not seen"
    if not rest:
        return f"{start}. They all share one template, so none can be held out."
    if rest[0].units == first.units:
        return f"{start}. No two of them share a template."
    gap = rest[0].total.titles.f1 - first.total.titles.f1
    return f"{start}, and {points(rest[0].total.titles.f1)} on unseen templates ({change(gap)})."


def validation_table(validations: Sequence[Validation]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Held out": counted(own.units, own.unit),
            "Folds": str(own.folds),
            "Title F1": points(own.total.titles.f1),
            "Precision": points(own.total.titles.precision),
            "Recall": points(own.total.titles.recall),
            "F1 as written": points(own.total.as_written.f1),
            "Macro F1": points(own.total.macro_f1),
        }
        for own in validations
    )


def ablation_table(whole: Tally, without: Mapping[str, Tally]) -> pd.DataFrame:
    """As in the paper: the scores with every group, then the change without each."""
    rows = [("ALL", "", points(whole.macro_f1), points(whole.titles.f1))]
    rows += [
        (
            group,
            GROUPS[group],
            change(own.macro_f1 - whole.macro_f1),
            change(own.titles.f1 - whole.titles.f1),
        )
        for group, own in without.items()
    ]
    return pd.DataFrame(rows, columns=["Without", "Features", "Macro F1", "Title F1"])
