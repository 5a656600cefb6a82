"""Tables of templates, of their scores and of label conflicts, rounded for reading."""

from collections.abc import Mapping

import pandas as pd
from rapidfuzz.distance import Prefix

from templateleak_core.leakage.catalogue import Catalogue
from templateleak_core.leakage.conflicts.finder import Conflicts
from templateleak_core.leakage.indexing.result import Check
from templateleak_core.reports.sentences.audit_text import p_value
from templateleak_core.reports.sentences.conflict_text import KINDS
from templateleak_core.reports.sentences.score_text import points, signed_points

_LONGEST_NAME, _LONGEST_VALUE = 48, 28


def largest_table(catalogue: Catalogue, count: int) -> pd.DataFrame:
    rows, splits = catalogue.rows(catalogue.largest_first[:count]), catalogue.audit.dataset.splits
    columns = {"Template": _shortened(rows["template"], _LONGEST_NAME), "Pages": rows["pages"]}
    columns |= {f"in {split}": rows[f"pages_in_{split}"] for split in splits}
    return pd.DataFrame(columns | {"Family": rows["family"]})


def score_table(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Format rows of `Evaluation.by_template`."""
    limits = [f"{points(a)} to {points(b)}" for a, b in zip(rows["low"], rows["high"], strict=True)]
    scores = {metric: rows["score"].map(points), "95% interval": limits}
    return _with_counts(rows, scores)


def comparison_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Format rows of `Evaluation.compare`."""
    scores = {"Old": rows["old"].map(points), "New": rows["new"].map(points)}
    scores |= {"Change": (-rows["drop"]).map(signed_points), "p": rows["p_value"].map(p_value)}
    return _with_counts(rows, scores)


def conflict_table(result: Conflicts, count: int) -> pd.DataFrame:
    rows = result.table().head(count)
    values = pd.DataFrame(
        map(_around_the_difference, rows["found"].fillna("–"), rows["expected"].fillna("–")),
        columns=["Found", "Expected"],
    )
    columns = {"Page": rows["page"], "Kind": rows["kind"].map(KINDS), "Label": rows["label"]}
    return pd.DataFrame(columns).join(values)


def _around_the_difference(found: str, expected: str) -> list[str]:
    """Cut two long values down to the place where they begin to differ."""
    alike = Prefix.similarity(found, expected)
    start = max(min(alike - 10, max(len(found), len(expected)) - _LONGEST_VALUE), 0)
    end = start + _LONGEST_VALUE
    return ["…" * (start > 0) + v[start:end] + "…" * (len(v) > end) for v in (found, expected)]


def _with_counts(rows: pd.DataFrame, scores: Mapping[str, object]) -> pd.DataFrame:
    counts = {"Test pages": rows["test_pages"], "Training pages": rows["train_pages"]}
    return pd.DataFrame(
        {"Template": _shortened(rows["template"], _LONGEST_NAME), **scores, **counts}
    )


def _shortened(texts: pd.Series, length: int) -> pd.Series:
    """Cut out the middle of a long text, since names often differ only at their end."""
    half = length // 2
    return texts.fillna("–").map(lambda t: t if len(t) <= length else f"{t[:half]}…{t[1 - half :]}")


def new_template_table(check: Check, count: int) -> pd.DataFrame:
    rows = check.new_templates().head(count)
    names = {"New template": rows["template"], "Edition of": rows["edition_of"]}
    shown = {title: _shortened(column, _LONGEST_VALUE + 8) for title, column in names.items()}
    return pd.DataFrame(shown | {"Pages": rows["pages"], "Example": rows["example_page"]})


def pick_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Format what `Check.pick` returns."""
    names = _shortened(rows["template"], _LONGEST_NAME)
    return pd.DataFrame({"Label first": rows["page"], "Status": rows["status"], "Template": names})
