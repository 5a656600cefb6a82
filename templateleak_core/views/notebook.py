"""Results as HTML for a notebook's cell. It takes its colours from the notebook."""

from html import escape

import pandas as pd

from templateleak_core.auditing.result import Audit
from templateleak_core.dataset import Dataset
from templateleak_core.phrases import counted
from templateleak_core.resplitting.result import Resplit
from templateleak_core.scoring.result import Evaluation
from templateleak_core.views import (
    corrections,
    fix_wording,
    score_tables,
    score_wording,
    tables,
    wording,
)

_ROWS = 40


def dataset_html(dataset: Dataset) -> str:
    count = len(dataset.warnings)
    warnings = f"It has {counted(count, 'warning')}: see .warnings." * bool(count)
    return _cell(f"{wording.contents(dataset)}.", tables.split_table(dataset), warnings)


def audit_html(result: Audit) -> str:
    return _cell(
        wording.headline(result),
        *(f"{answer.topic}. {answer.sentence}" for answer in wording.answers(result)),
        tables.outcome_table(result.sweep_with_tau),
        f"{result.grouping_text()}.",
        wording.other_leaks(result),
        wording.blind_spot(result),
        wording.paper_method(result),
        _corrected(result),
        *result.warnings,
    )


def evaluation_html(result: Evaluation) -> str:
    return _cell(
        score_wording.headline(result, result.lead),
        score_tables.model_table(result),
        score_wording.ranking(result),
        score_wording.verdict(result),
        score_wording.doubts(result),
        _corrected(result.audit),
        *result.warnings,
    )


def resplit_html(result: Resplit) -> str:
    cost = fix_wording.cost(result)
    return _cell(
        fix_wording.outcome(result)
        if result.out
        else f"A plan for {cost.topic}. Nothing is written.",
        f"{cost.figure}. {cost.sentence}",
        fix_wording.size_table(result),
        fix_wording.overlap_table(result) if result.out else "",
        _corrected(result.before),
        *result.warnings,
    )


def _corrected(result: Audit) -> str:
    return f"{corrections.title(result)}." * bool(result.settings.corrections.entries)


def _cell(lead: str, *parts: str | pd.DataFrame) -> str:
    body = "".join(
        part.to_html(index=False, border=0, max_rows=_ROWS)
        if isinstance(part, pd.DataFrame)
        else f"<p>{escape(part)}</p>" * bool(part)
        for part in parts
    )
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(lead)}</b></p>{body}</div>'
