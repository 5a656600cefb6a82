"""Results as plain text, for a terminal."""

import textwrap
from collections.abc import Mapping, Sequence

import pandas as pd

from templateleak_core._runtime.phrases import counted
from templateleak_core.datasets.dataset import Title
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.sentences import (
    audit_text,
    fix_text,
    review_text,
    score_text,
    study_text,
    title_text,
)
from templateleak_core.reports.sentences.audit_text import Answer
from templateleak_core.reports.tables import review_tables, score_tables
from templateleak_core.reports.tables.audit_tables import (
    leak_table,
    outcome_table,
    pair_table,
    split_table,
)
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.titles.scores import Tally, Validation

_WIDTH, _CLASSES = 96, 20


def summary(result: Audit) -> str:
    dataset, settings = result.dataset, result.settings
    blocks = [
        _wrap(audit_text.headline(result)),
        *map(_wrap, result.omissions),
        "\n".join(map(_wrap, audit_text.listing(result))),
        "\n".join(_wrap(answer.sentence, answer.topic) for answer in audit_text.answers(result)),
        _wrap(audit_text.other_leaks(result)),
        _wrap(audit_text.blind_spot(result)),
        _wrap(audit_text.far_below_chance(result)),
        f"{result.grouping_text()}, {settings.permutations:,} shuffles, seed {settings.seed}",
        outcome_table(result.sweep_with_tau).to_string(index=False),
        *(
            table.to_string(index=False)
            for table in (leak_table(result), pair_table(result))
            if len(table)
        ),
        _wrap(audit_text.paper_method(result)),
        _wrap(f"{dataset.root.name}: {audit_text.contents(dataset)}"),
        split_table(dataset).to_string(index=False),
        "\n".join(
            _wrap(line)
            for line in (
                audit_text.accounting(dataset),
                audit_text.split_origin(dataset),
                f"Documents come from {dataset.findings.document_source}.",
            )
        ),
    ]
    return "\n\n".join(filter(None, blocks))


def evaluation_summary(result: Evaluation) -> str:
    settings, several = result.audit.settings, len(result.models) > 1
    blocks = [block for model in result.models for block in _model_blocks(result, model)]
    blocks += [
        score_tables.model_table(result).to_string(index=False) if several else "",
        _wrap(score_text.ranking(result)),
        score_tables.confound_table(result).to_string(index=False)
        if result.confounds.measures
        else "",
        _wrap(score_text.verdict(result)),
        "\n".join(map(_wrap, audit_text.listing(result.audit))),
        _wrap(
            f"{result.audit.grouping_text()}, "
            f"scorer {result.scoring.scorer}, seed {settings.seed}. Scores are in points, from 0 "
            f"to 100. {score_text.resampling(result)}"
        ),
    ]
    return "\n\n".join(filter(None, blocks))


def fix_summary(result: Resplit, alternatives: Sequence[Answer]) -> str:
    """`alternatives` are the costs of every strategy, for a plan that has not been written."""
    lead = f"This is what {result.splitting.strategy} would do. Give --out DIR to write it."
    lead = _wrap(f"{lead} {fix_text.check_to_come(result)}")
    costs = alternatives or [fix_text.cost(result)]
    tables = [fix_text.size_table(result), fix_text.class_table(result).head(_CLASSES)]
    tables += [fix_text.overlap_table(result)] if result.out else []
    blocks = [
        _wrap(fix_text.outcome(result) if result.out else audit_text.headline(result.before)),
        "\n".join(map(_wrap, audit_text.listing(result.before))),
        "\n".join(_wrap(f"{cost.figure}. {cost.sentence}", f"{cost.topic:<14}") for cost in costs),
        f"Written to {result.out}" if result.out else lead,
        *(table.to_string(index=False) for table in tables if len(table)),
        f"{result.before.grouping_text()}, seed {result.before.settings.seed}",
    ]
    return "\n\n".join(filter(None, blocks))


def study_summary(findings: Sequence[Finding]) -> str:
    blocks = []
    for experiment, own in study_text.by_experiment(findings).items():
        blocks += [
            study_text.TITLES[experiment] + "\n" + _wrap(study_text.ABOUT[experiment]),
            *(_wrap(f"{study_text.headline(f)} {study_text.certainty(f)}") for f in own),
            study_text.model_table(own).to_string(index=False),
            study_text.run_table(own).to_string(index=False),
        ]
    return "\n\n".join([*blocks, _wrap(study_text.method(findings))])


def validation_summary(scores: pd.DataFrame, pages: int) -> str:
    steps = scores[(scores["tau"] * 100).round() % 5 == 0]
    by_tau = steps.pivot(index="tau", columns="signal", values="f1")[scores["signal"].unique()]
    blocks = [
        _wrap(review_text.best_signal(scores, pages)),
        _wrap(review_text.PAIRWISE),
        review_tables.signal_table(scores).to_string(index=False),
        by_tau.rename_axis(index=None, columns="F1 at τ").to_string(
            float_format="{:.2f}".format, na_rep="–"
        ),
    ]
    return "\n\n".join(blocks)


def titles_summary(
    validations: Sequence[Validation],
    ablation: Mapping[str, Tally],
    unmapped: Sequence[tuple[str, Title]],
) -> str:
    blocks = []
    if validations:
        blocks += [
            _wrap(title_text.comparison(validations)),
            title_text.validation_table(validations).to_string(index=False),
            _wrap(title_text.MEASURES),
        ]
    if ablation:
        table = title_text.ablation_table(validations[0].total, ablation)
        blocks.append(table.to_string(index=False))
    lines = [f"  {name}, page {title.page}: {title.text}" for name, title in unmapped]
    lead = f"{counted(len(lines), 'true title')} could not be found in the text:"
    blocks.append("\n".join([lead, *lines]) if lines else "Every true title was found in the text.")
    return "\n\n".join(blocks)


def _model_blocks(result: Evaluation, model: ModelScores) -> list[str]:
    lines = {
        answer.topic: f"{answer.figure}. {answer.sentence}"
        for answer in score_text.answers(result, model)
    }
    if model.gap.value is not None:
        lines["Exposure"] = "By training pages with the template: " + ", ".join(
            f"{name}: {score_text.points(part.score)}" for name, part in model.by_exposure.items()
        )
        lines["Across τ"] = ", ".join(f"{r.tau:g}: {score_text.change(r.gap)}" for r in model.sweep)
    lines |= {
        "Classes": score_text.shared_classes(model),
        "Balanced": score_text.balance(model),
        "Expected": score_text.expected(result, model),
        "No truth": score_text.empty_pages(model),
        "Mapping": "" if model.baseline else score_tables.mapping_sentence(model),
    }
    return [
        _wrap(score_text.headline(result, model)),
        score_tables.slice_table(model).to_string(index=False),
        "\n".join(_wrap(line, label) for label, line in lines.items() if line),
    ]


def _wrap(text: str, label: str = "") -> str:
    margin = f"{label:<10}" if label else ""
    return textwrap.fill(
        text,
        _WIDTH,
        break_on_hyphens=False,
        initial_indent=margin,
        subsequent_indent=" " * len(margin),
    )
