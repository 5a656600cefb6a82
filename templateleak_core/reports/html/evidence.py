"""The sections that back up the first page."""

from collections.abc import Iterator

from templateleak_core._runtime.phrases import counted
from templateleak_core.experiments.predictors import baseline_of
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.result import Audit
from templateleak_core.reports.charts import (
    review_charts,
    score_charts,
    study_charts,
    tuning_charts,
)
from templateleak_core.reports.charts.permutation_charts import null_histogram
from templateleak_core.reports.html import examples
from templateleak_core.reports.html.blocks import (
    MAX_ROWS,
    Block,
    Charts,
    Items,
    Pictures,
    Section,
    Table,
    Text,
    notes,
    texts,
)
from templateleak_core.reports.html.subject import Subject
from templateleak_core.reports.sentences import audit_text, review_text, score_text, study_text
from templateleak_core.reports.tables import audit_tables, review_tables, score_tables
from templateleak_core.scoring.result import Evaluation

_WARNINGS = 8


def evidence(subject: Subject) -> Iterator[Section]:
    audit, evaluation = subject.audit, subject.evaluation
    yield _data_set(subject)
    if audit.overlap:
        yield _slices(audit, evaluation)
    yield from _not_compared(subject)
    if evaluation:
        yield from _scores(evaluation)
    yield from _study(subject.findings)
    if audit.permutation:
        verdict = (
            score_text.verdict(evaluation) if evaluation else audit_text.verdict_meaning(audit)
        )
        yield Section(
            "The overlap against chance",
            f"Whole documents were shuffled between the splits {audit.settings.permutations:,} "
            f"times. {audit_text.Z_AND_P}",
            [
                *texts(audit_text.against_chance(audit), verdict),
                Charts.of({"The overlap of random splits": null_histogram(audit.permutation)}),
                *notes(audit_text.far_below_chance(audit)),
            ],
        )
    yield _sweep(subject)
    if comparison := audit_text.paper_method(audit):
        yield Section("The paper's method", audit_text.PAPER_METHOD, texts(comparison))
    yield from _clusters(subject)
    if audit.leaks:
        yield Section(
            "Kinds of leak",
            "A page counts under every kind that it has. Below that is every pair of splits.",
            [Table.of(audit_tables.leak_table(audit)), Table.of(audit_tables.pair_table(audit))],
        )
    yield _validation(subject)
    yield _corrections(subject)


def _data_set(subject: Subject) -> Section:
    dataset = subject.audit.dataset
    found, shown = dataset.findings, () if subject.private else dataset.warnings[:_WARNINGS]
    sources = f"{audit_text.split_origin(dataset)} Documents come from {found.document_source}."
    more = len(dataset.warnings) - len(shown)
    blocks: list[Block] = [Table.of(audit_tables.split_table(dataset))]
    if dataset.has_boxes:
        blocks.append(Table.of(audit_tables.class_table(dataset)))
    blocks += texts(
        audit_text.accounting(dataset),
        "" if subject.private else sources,
        f"Not shown here: {counted(more, 'warning')} from loading." * bool(more),
    )
    return Section("The data set", f"{audit_text.contents(dataset)}.", [*blocks, *notes(*shown)])


def _slices(audit: Audit, evaluation: Evaluation | None) -> Section:
    return Section(
        "Overlap and novel pages",
        f"An overlap page shares {audit_text.what_is_shared(audit)} with training, and a novel "
        "page does not.",
        [
            *texts(
                audit_text.headline(audit), "" if evaluation else "No model was scored on them."
            ),
            Table.of(audit_tables.slice_size_table(audit)),
        ],
    )


def _not_compared(subject: Subject) -> Iterator[Section]:
    audit = subject.audit
    if audit.not_compared:
        names = audit_tables.not_compared_table(audit)
        yield Section(
            "What could not be compared",
            "Such a page is neither overlap nor novel, since nothing is known of its template.",
            [
                *texts(audit.not_compared.warning(with_names=False), audit_text.at_worst(audit)),
                *([Table.of(names)] if len(names) and not subject.private else []),
            ],
        )


def _scores(result: Evaluation) -> Iterator[Section]:
    figures = {f"Each model's {result.task.metric} on each slice": score_charts.slice_bars(result)}
    if result.lead.gap.value is not None:
        figures["Gap and inflation"] = score_charts.gap_intervals(result, result.lead)
    yield Section(
        "What the overlap does to the score",
        f"{result.task.explanation} The gap is overlap minus novel, and the inflation is "
        f"{score_text.all_compared(result.lead)} minus novel. Brackets hold 95% intervals.",
        [
            Charts.of(figures),
            *([Table.of(score_tables.model_table(result))] if len(result.models) > 1 else []),
            *texts(score_text.ranking(result), score_text.resampling(result)),
            *notes(*(w for w in result.warnings if w not in result.audit.warnings)),
        ],
    )
    for model in result.models:
        yield Section(
            f"{model.name}, slice by slice",
            baseline_of(result.task).about
            if model.baseline
            else score_text.headline(result, model),
            [
                Table.of(score_tables.interval_table(model)),
                *(
                    [Table.of(score_tables.class_score_table(model))]
                    if model is result.lead
                    else []
                ),
                *texts(
                    score_text.shared_classes(model),
                    score_text.balance(model),
                    score_text.empty_pages(model),
                ),
                *notes(*model.warnings[:_WARNINGS]),
            ],
        )


def _study(findings: list[Finding]) -> Iterator[Section]:
    for experiment, own in study_text.by_experiment(findings).items():
        lead = study_text.leading(own)
        yield Section(
            f"Retraining: {study_text.TITLES[experiment].lower()}",
            study_text.ABOUT[experiment],
            [
                *texts(study_text.headline(lead), study_text.certainty(lead)),
                Charts.of(study_charts.figures(own)),
                Table.of(study_text.model_table(own)),
                Table.of(study_text.run_table(own)),
                *texts(study_text.READING[experiment], study_text.method(own)),
                *notes(*dict.fromkeys(warning for one in own for warning in one.warnings)),
            ],
        )


def _sweep(subject: Subject) -> Section:
    audit = subject.audit
    blocks: list[Block] = [
        Table.of(audit_tables.outcome_table(audit.sweep_with_tau, subject.evaluation))
    ]
    if audit.overlap:
        figures = {"Overlap by τ": tuning_charts.overlap_by_tau(subject.curve, audit.outcome)}
        if subject.evaluation and (lead := subject.evaluation.lead).gap.value is not None:
            figures["The score by τ"] = score_charts.gap_by_tau(
                lead.sweep, audit.settings.tau, lead.source.task
            )
        blocks.insert(0, Charts.of(figures))
    explanation = (
        f"{audit_text.tau(audit.signal)} This audit uses {audit.settings.tau:g}. A direct page "
        "matches a training page itself, and not through a chain of others."
    )
    return Section("At other thresholds", explanation, blocks)


def _clusters(subject: Subject) -> Iterator[Section]:
    audit = subject.audit
    if len(audit.clusters):
        yield Section(
            "Cluster sizes",
            f"A cluster is the pages of one template. {audit_text.clustering(audit)}",
            [Charts.of({"Clusters by size": tuning_charts.cluster_sizes(audit)})],
        )
    if gallery := examples.top_clusters(audit, subject.private):
        yield Section(
            "The top clusters",
            f"Those with the most overlap pages. {audit_text.cluster_pictures(audit)}",
            [Pictures(gallery)],
        )
    if outlines := examples.twin_outlines(audit, subject.private):
        yield Section(
            "Two documents from one template",
            "Their outlines. Numbering, dates and names are ignored.",
            [Pictures(outlines)],
        )


def _validation(subject: Subject) -> Section:
    audit, review, tau = subject.audit, subject.review, subject.audit.settings.tau
    blocks = notes(subject.problem)
    if review and (estimates := review.estimates):
        lead = (
            review_text.headline(estimates, tau, subject.audit.signal.unit)
            if estimates.recommended
            else ""
        )
        cards = review_text.answers(estimates, audit)
        blocks += [
            *texts(lead, review_text.recommendation(estimates), review_text.MEASURES),
            Items([f"{card.topic}: {card.figure}. {card.sentence}" for card in cards]),
            Charts.of({"Precision, recall and F1": review_charts.estimates_by_tau(estimates, tau)}),
        ]
    if review:
        blocks.append(Text(review_text.coverage(review)))
        if len(agreed := review_tables.agreement_table(review.labels)):
            blocks.append(Table.of(agreed.drop(columns=["Reviewers"] * subject.private)))
    if subject.groups and (scores := subject.group_scores) is not None:
        best = review_text.best_signal(scores, len(subject.groups.pages))
        blocks += [
            *texts(best, review_text.PAIRWISE),
            Table.of(review_tables.signal_table(scores)),
        ]
    unchecked = f"τ = {tau:g} has not been checked against labelled pairs or known groups."
    return Section("Is the threshold right?", "", blocks or [Text(unchecked)])


def _corrections(subject: Subject) -> Section:
    audit, entries = subject.audit, subject.audit.settings.corrections.entries
    lines = [audit_text.sentence(audit, entry, subject.private) for entry in entries[:MAX_ROWS]]
    if len(entries) > MAX_ROWS:
        lines.append(f"And {len(entries) - MAX_ROWS:,} more, which audit --json lists.")
    title = f"{audit_text.title(audit)}." if entries else "No cluster was corrected."
    return Section("Manual corrections", "", [Text(title), *([Items(lines)] if lines else [])])
