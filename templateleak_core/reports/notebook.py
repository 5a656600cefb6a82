"""Results as HTML for a notebook cell. It sets no colours, so it follows the notebook's theme."""

from functools import singledispatch
from html import escape

import pandas as pd

from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.catalogue import Catalogue
from templateleak_core.leakage.conflicts.finder import Conflicts
from templateleak_core.leakage.indexing.result import Check, Index
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.sentences import (
    audit_text,
    batch_text,
    conflict_text,
    fix_text,
    score_text,
    template_text,
)
from templateleak_core.reports.tables import audit_tables, score_tables, template_tables
from templateleak_core.scoring.result import Evaluation

_MAX_ROWS = 40


@singledispatch
def as_html(result: object) -> str:
    """Summarise a `Dataset`, or what one of the public functions returns."""
    raise NotImplementedError


@as_html.register
def _dataset(dataset: Dataset) -> str:
    count = len(dataset.warnings)
    warnings = f"It has {counted(count, 'warning')}: see .warnings." if count else ""
    return _cell(f"{audit_text.contents(dataset)}.", audit_tables.split_table(dataset), warnings)


@as_html.register
def _audit(result: Audit) -> str:
    return _cell(
        audit_text.headline(result),
        *(f"{answer.topic}. {answer.sentence}" for answer in audit_text.answers(result)),
        audit_tables.outcome_table(result.sweep_with_tau),
        f"{result.grouping_text()}.",
        audit_text.other_leaks(result),
        audit_text.blind_spot(result),
        audit_text.paper_method(result),
        audit_text.corrections_note(result),
        *result.warnings,
    )


@as_html.register
def _evaluation(result: Evaluation) -> str:
    return _cell(
        score_text.headline(result, result.lead),
        score_tables.model_table(result),
        score_text.ranking(result),
        score_text.verdict(result),
        score_text.prediction_warnings(result),
        audit_text.corrections_note(result.audit),
        *result.warnings,
    )


@as_html.register
def _resplit(result: Resplit) -> str:
    cost = fix_text.cost(result)
    return _cell(
        fix_text.outcome(result) if result.out else f"A plan for {cost.topic}. Nothing is written.",
        f"{cost.figure}. {cost.sentence}",
        fix_text.size_table(result),
        fix_text.overlap_table(result) if result.out else "",
        audit_text.corrections_note(result.before),
        *result.warnings,
    )


@as_html.register
def _catalogue(catalogue: Catalogue) -> str:
    return _cell(
        template_text.headline(catalogue),
        template_text.summary(catalogue),
        template_tables.largest_table(catalogue, _MAX_ROWS),
        *catalogue.warnings,
    )


@as_html.register
def _conflicts(result: Conflicts) -> str:
    table = template_tables.conflict_table(result, _MAX_ROWS)
    lead, coverage = conflict_text.headline(result), conflict_text.coverage(result)
    return _cell(lead, coverage, table if len(table) else "", *result.warnings)


@as_html.register
def _index(index: Index) -> str:
    return _cell(batch_text.contents(index), index.batches(), *index.warnings)


@as_html.register
def _check(check: Check) -> str:
    table = template_tables.new_template_table(check, _MAX_ROWS)
    return _cell(batch_text.headline(check), table if len(table) else "", *check.warnings)


def _cell(lead: str, *parts: str | pd.DataFrame) -> str:
    body = "".join(
        part.to_html(index=False, border=0, max_rows=_MAX_ROWS)
        if isinstance(part, pd.DataFrame)
        else f"<p>{escape(part)}</p>" * bool(part)
        for part in parts
    )
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(lead)}</b></p>{body}</div>'
