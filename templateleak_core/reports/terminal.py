"""Results as plain text, for a terminal."""

import textwrap
from collections.abc import Mapping, Sequence

import pandas as pd

from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.dataset import Title
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.catalogue import Catalogue
from templateleak_core.leakage.conflicts.finder import Conflicts
from templateleak_core.leakage.indexing.forecast import Forecast
from templateleak_core.leakage.indexing.result import Check
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.sentences import (
    audit_text,
    batch_text,
    conflict_text,
    fix_text,
    review_text,
    score_text,
    study_text,
    template_text,
    title_text,
)
from templateleak_core.reports.sentences.audit_text import Answer
from templateleak_core.reports.tables import (
    audit_tables,
    review_tables,
    score_tables,
    template_tables,
)
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.titles.scores import Tally, Validation

_WIDTH, _MAX_CLASSES, _MAX_ROWS, _WEAKEST = 96, 20, 20, 5


def summary(result: Audit) -> str:
    dataset, settings = result.dataset, result.settings
    loading = (
        audit_text.file_counts(dataset),
        audit_text.encodings(dataset),
        audit_text.load_counts(dataset),
        audit_text.split_origin(dataset),
        audit_text.document_origin(dataset),
    )
    return _join(
        _wrap(audit_text.headline(result)),
        *map(_wrap, result.omissions),
        _corrections(result),
        "\n".join(_wrap(answer.sentence, answer.topic) for answer in audit_text.answers(result)),
        _wrap(audit_text.other_leaks(result)),
        _wrap(audit_text.blind_spot(result)),
        _wrap(audit_text.far_below_chance(result)),
        f"{result.grouping_text()}, {settings.permutations:,} shuffles, seed {settings.seed}",
        audit_tables.outcome_table(result.sweep_with_tau),
        audit_tables.leak_table(result),
        audit_tables.pair_table(result),
        _wrap(audit_text.paper_method(result)),
        _wrap(f"{dataset.root.name}: {audit_text.contents(dataset)}"),
        audit_tables.split_table(dataset),
        "\n".join(map(_wrap, filter(None, loading))),
    )


def evaluation_summary(result: Evaluation) -> str:
    audit = result.audit
    return _join(
        *(_model_summary(result, model) for model in result.models),
        score_tables.model_table(result) if len(result.models) > 1 else "",
        _wrap(score_text.ranking(result)),
        _regressions(result),
        score_tables.confound_table(result),
        _wrap(score_text.verdict(result)),
        _corrections(audit),
        _wrap(
            f"{audit.grouping_text()}, scorer {result.scoring.scorer}, seed {audit.settings.seed}. "
            f"Scores are in points, from 0 to 100. {score_text.resampling(result)}"
        ),
    )


def catalogue_summary(catalogue: Catalogue) -> str:
    return _join(
        _wrap(template_text.headline(catalogue)),
        _wrap(template_text.summary(catalogue)),
        _corrections(catalogue.audit),
        template_tables.largest_table(catalogue, _MAX_ROWS),
        _the_rest(len(catalogue)),
        catalogue.audit.grouping_text(),
    )


def conflict_summary(result: Conflicts) -> str:
    return _join(
        _wrap(f"{conflict_text.headline(result)} {conflict_text.coverage(result)}"),
        _corrections(result.audit),
        template_tables.conflict_table(result, _MAX_ROWS),
        _the_rest(len(result.table())),
        result.audit.grouping_text(),
    )


def check_summary(check: Check, picked: pd.DataFrame, forecasts: Sequence[Forecast]) -> str:
    cards = batch_text.answers(check) if check.compared_pages else []
    return _join(
        _wrap(f"{batch_text.headline(check)} {batch_text.empty_pages(check)}"),
        "\n".join(f"{card.topic:<14}{card.figure}. {card.sentence}" for card in cards),
        "\n".join(_wrap(batch_text.expectation(forecast)) for forecast in forecasts),
        template_tables.new_template_table(check, _MAX_ROWS),
        _the_rest(len(check.new.names), "--json lists"),
        template_tables.pick_table(picked),
        _wrap(f"{batch_text.contents(check.index)} {batch_text.settings(check)}"),
    )


def fix_summary(result: Resplit, alternatives: Sequence[Answer]) -> str:
    """Summarise a re-split. For an unwritten plan, `alternatives` are every strategy's cost."""
    hint = f"This is what {result.splitting.strategy} would do. Give --out DIR to write it."
    hint = _wrap(f"{hint} {fix_text.pending_check(result)}")
    costs = alternatives or [fix_text.cost(result)]
    return _join(
        _wrap(fix_text.outcome(result) if result.out else audit_text.headline(result.before)),
        _corrections(result.before),
        "\n".join(_wrap(f"{cost.figure}. {cost.sentence}", f"{cost.topic:<14}") for cost in costs),
        f"Written to {result.out}" if result.out else hint,
        _wrap(fix_text.editions_left(result, result.family_overlap(), "add --families")),
        fix_text.size_table(result),
        fix_text.class_table(result).head(_MAX_CLASSES),
        fix_text.overlap_table(result) if result.out else "",
        f"{result.before.grouping_text()}, seed {result.before.settings.seed}",
    )


def study_summary(findings: Sequence[Finding]) -> str:
    experiments = (
        _join(
            study_text.TITLES[experiment] + "\n" + _wrap(study_text.ABOUT[experiment]),
            *(_wrap(f"{study_text.headline(f)} {study_text.certainty(f)}") for f in group),
            study_text.model_table(group),
            study_text.run_table(group),
        )
        for experiment, group in study_text.by_experiment(findings).items()
    )
    return _join(*experiments, _wrap(study_text.method(findings)))


def validation_summary(scores: pd.DataFrame, pages: int) -> str:
    """Summarise the signals' scores against the known groups of `pages` pages."""
    steps = scores[(scores["tau"] * 100).round() % 5 == 0]
    by_tau = steps.pivot(index="tau", columns="signal", values="f1")[scores["signal"].unique()]
    by_tau = by_tau.rename_axis(index=None, columns="F1 at τ")
    return _join(
        _wrap(review_text.best_signal(scores, pages)),
        _wrap(review_text.PAIRWISE_MEASURES),
        review_tables.signal_table(scores),
        by_tau.to_string(float_format="{:.2f}".format, na_rep="–"),
    )


def titles_summary(
    validations: Sequence[Validation],
    ablation: Mapping[str, Tally],
    unmapped: Sequence[tuple[str, Title]],
) -> str:
    """Summarise title training. `unmapped` are the true titles that are not in their PDF's text."""
    lines = [f"  {name}, page {title.page}: {title.text}" for name, title in unmapped]
    lead = f"{counted(len(lines), 'true title')} could not be found in the text:"
    return _join(
        _wrap(title_text.validation_headline(validations)) if validations else "",
        title_text.validation_table(validations),
        _wrap(title_text.MEASURES) if validations else "",
        title_text.ablation_table(validations[0].total, ablation) if ablation else "",
        "\n".join([lead, *lines]) if lines else "Every true title was found in the text.",
    )


def _model_summary(result: Evaluation, model: ModelScores) -> str:
    lines = {
        answer.topic: f"{answer.figure}. {answer.sentence}"
        for answer in score_text.answers(result, model)
    }
    if model.gap.value is not None:
        lines["Exposure"] = "Score by number of training pages with the template: " + ", ".join(
            f"{name}: {score_text.points(part.score)}" for name, part in model.by_exposure.items()
        )
        gaps = (f"{row.tau:g}: {score_text.signed_points(row.gap)}" for row in model.sweep)
        lines["Gap by τ"] = ", ".join(gaps)
    lines |= {
        "Templates": template_text.means(result, model),
        "Classes": score_text.shared_classes(model),
        "Balanced": score_text.balanced_gap(model),
        "Expected": score_text.expected_score(result, model),
        "No truth": score_text.empty_pages(model),
        "Mapping": "" if model.baseline else score_text.mapping_sentence(model),
    }
    weakest = template_tables.score_table(
        result.by_template(model.name).head(_WEAKEST), result.task.metric
    )
    return _join(
        _wrap(score_text.headline(result, model)),
        score_tables.slice_table(model),
        "\n".join(_wrap(line, label) for label, line in lines.items() if line),
        weakest.rename(columns={"Template": "Weakest templates"}) if len(weakest) > 1 else "",
    )


def _regressions(result: Evaluation) -> str:
    if (table := result.regressions()) is None:
        return ""
    old, new = result.trained_models[:2]
    return _join(
        _wrap(template_text.regressions(result, old, new, result.scoring.allowed_drop)),
        template_tables.comparison_table(table.head(_MAX_ROWS)),
    )


def _the_rest(rows: int, where: str = "--out and --json list") -> str:
    return f"And {rows - _MAX_ROWS:,} more, which {where}." * (rows > _MAX_ROWS)


def _corrections(result: Audit) -> str:
    lines = [
        audit_text.describe_correction(result, entry)
        for entry in result.settings.corrections.entries
    ]
    lead = f"{audit_text.corrections_note(result)} --no-corrections leaves them out."
    return "\n".join(map(_wrap, [lead, *lines])) if lines else ""


def _join(*parts: str | pd.DataFrame) -> str:
    """Join paragraphs and tables with blank lines, leaving out the empty ones."""
    return "\n\n".join(
        part if isinstance(part, str) else part.to_string(index=False)
        for part in parts
        if len(part)
    )


def _wrap(text: str, label: str = "") -> str:
    margin = f"{label:<10}" if label else ""
    return textwrap.fill(
        text,
        _WIDTH,
        break_on_hyphens=False,
        initial_indent=margin,
        subsequent_indent=" " * len(margin),
    )
