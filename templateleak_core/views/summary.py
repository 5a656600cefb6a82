"""Results as plain text, for a terminal."""

import textwrap
from collections.abc import Mapping, Sequence

import pandas as pd

from templateleak_core.auditing.result import Audit
from templateleak_core.dataset import Title
from templateleak_core.phrases import counted
from templateleak_core.resplitting.result import Resplit
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.study.result import Finding
from templateleak_core.titles.scores import Tally, Validation
from templateleak_core.views import (
    corrections,
    fix_wording,
    review_tables,
    review_wording,
    score_tables,
    score_wording,
    study_wording,
    title_wording,
    wording,
)
from templateleak_core.views.tables import leak_table, outcome_table, pair_table, split_table
from templateleak_core.views.wording import Answer

_WIDTH, _CLASSES = 96, 20


def summary(result: Audit) -> str:
    dataset, settings = result.dataset, result.settings
    blocks = [
        _wrap(wording.headline(result)),
        *map(_wrap, result.omissions),
        "\n".join(map(_wrap, corrections.listing(result))),
        "\n".join(_wrap(answer.sentence, answer.topic) for answer in wording.answers(result)),
        _wrap(wording.other_leaks(result)),
        _wrap(wording.blind_spot(result)),
        _wrap(wording.far_below_chance(result)),
        f"{result.grouping_text()}, {settings.permutations:,} shuffles, seed {settings.seed}",
        outcome_table(result.sweep_with_tau).to_string(index=False),
        *(
            table.to_string(index=False)
            for table in (leak_table(result), pair_table(result))
            if len(table)
        ),
        _wrap(wording.paper_method(result)),
        _wrap(f"{dataset.root.name}: {wording.contents(dataset)}"),
        split_table(dataset).to_string(index=False),
        "\n".join(
            _wrap(line)
            for line in (
                wording.accounting(dataset),
                wording.split_origin(dataset),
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
        _wrap(score_wording.ranking(result)),
        score_tables.confound_table(result).to_string(index=False)
        if result.confounds.measures
        else "",
        _wrap(score_wording.verdict(result)),
        "\n".join(map(_wrap, corrections.listing(result.audit))),
        _wrap(
            f"{result.audit.grouping_text()}, "
            f"scorer {result.scoring.scorer}, seed {settings.seed}. Scores are in points, from 0 "
            f"to 100. {score_wording.resampling(result)}"
        ),
    ]
    return "\n\n".join(filter(None, blocks))


def fix_summary(result: Resplit, alternatives: Sequence[Answer]) -> str:
    """`alternatives` are the costs of every strategy, for a plan that has not been written."""
    lead = f"This is what {result.splitting.strategy} would do. Give --out DIR to write it."
    lead = _wrap(f"{lead} {fix_wording.check_to_come(result)}")
    costs = alternatives or [fix_wording.cost(result)]
    tables = [fix_wording.size_table(result), fix_wording.class_table(result).head(_CLASSES)]
    tables += [fix_wording.overlap_table(result)] if result.out else []
    blocks = [
        _wrap(fix_wording.outcome(result) if result.out else wording.headline(result.before)),
        "\n".join(map(_wrap, corrections.listing(result.before))),
        "\n".join(_wrap(f"{cost.figure}. {cost.sentence}", f"{cost.topic:<14}") for cost in costs),
        f"Written to {result.out}" if result.out else lead,
        *(table.to_string(index=False) for table in tables if len(table)),
        f"{result.before.grouping_text()}, seed {result.before.settings.seed}",
    ]
    return "\n\n".join(filter(None, blocks))


def study_summary(findings: Sequence[Finding]) -> str:
    blocks = []
    for experiment, own in study_wording.by_experiment(findings).items():
        blocks += [
            study_wording.TITLES[experiment] + "\n" + _wrap(study_wording.ABOUT[experiment]),
            *(_wrap(f"{study_wording.headline(f)} {study_wording.certainty(f)}") for f in own),
            study_wording.model_table(own).to_string(index=False),
            study_wording.run_table(own).to_string(index=False),
        ]
    return "\n\n".join([*blocks, _wrap(study_wording.method(findings))])


def validation_summary(scores: pd.DataFrame, pages: int) -> str:
    steps = scores[(scores["tau"] * 100).round() % 5 == 0]
    by_tau = steps.pivot(index="tau", columns="signal", values="f1")[scores["signal"].unique()]
    blocks = [
        _wrap(review_wording.best_signal(scores, pages)),
        _wrap(review_wording.PAIRWISE),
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
            _wrap(title_wording.comparison(validations)),
            title_wording.validation_table(validations).to_string(index=False),
            _wrap(title_wording.MEASURES),
        ]
    if ablation:
        table = title_wording.ablation_table(validations[0].total, ablation)
        blocks.append(table.to_string(index=False))
    lines = [f"  {name}, page {title.page}: {title.text}" for name, title in unmapped]
    lead = f"{counted(len(lines), 'true title')} could not be found in the text:"
    blocks.append("\n".join([lead, *lines]) if lines else "Every true title was found in the text.")
    return "\n\n".join(blocks)


def _model_blocks(result: Evaluation, model: ModelScores) -> list[str]:
    lines = {
        answer.topic: f"{answer.figure}. {answer.sentence}"
        for answer in score_wording.answers(result, model)
    }
    if model.gap.value is not None:
        lines["Exposure"] = "By training pages with the template: " + ", ".join(
            f"{name}: {score_wording.points(part.score)}"
            for name, part in model.by_exposure.items()
        )
        lines["Across τ"] = ", ".join(
            f"{r.tau:g}: {score_wording.change(r.gap)}" for r in model.sweep
        )
    lines |= {
        "Classes": score_wording.shared_classes(model),
        "Balanced": score_wording.balance(model),
        "Expected": score_wording.expected(result, model),
        "No truth": score_wording.empty_pages(model),
        "Mapping": "" if model.baseline else score_tables.mapping_sentence(model),
    }
    return [
        _wrap(score_wording.headline(result, model)),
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
