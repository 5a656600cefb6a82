"""The sections that back up the first page."""

from collections.abc import Iterator

from templateleak_core.auditing.result import Audit
from templateleak_core.phrases import counted
from templateleak_core.reporting import examples
from templateleak_core.reporting.blocks import (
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
from templateleak_core.reporting.subject import Subject
from templateleak_core.scoring.result import Evaluation
from templateleak_core.study.result import Finding
from templateleak_core.views import (
    corrections,
    review_charts,
    review_tables,
    review_wording,
    score_charts,
    score_tables,
    score_wording,
    study_charts,
    study_wording,
    tables,
    tuning_charts,
    wording,
)
from templateleak_core.views.permutation_charts import null_histogram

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
            score_wording.verdict(evaluation) if evaluation else wording.verdict_meaning(audit)
        )
        yield Section(
            "The overlap against chance",
            f"Whole documents were shuffled between the splits {audit.settings.permutations:,} "
            f"times. {wording.Z_AND_P}",
            [
                *texts(wording.against_chance(audit), verdict),
                Charts.of({"The overlap of random splits": null_histogram(audit.permutation)}),
                *notes(wording.far_below_chance(audit)),
            ],
        )
    yield _sweep(subject)
    if comparison := wording.paper_method(audit):
        yield Section("The paper's method", wording.PAPER_METHOD, texts(comparison))
    yield from _clusters(subject)
    if audit.leaks:
        yield Section(
            "Kinds of leak",
            "A page counts under every kind that it has. Below that is every pair of splits.",
            [Table.of(tables.leak_table(audit)), Table.of(tables.pair_table(audit))],
        )
    yield _validation(subject)
    yield _corrections(subject)


def _data_set(subject: Subject) -> Section:
    dataset = subject.audit.dataset
    found, shown = dataset.findings, () if subject.private else dataset.warnings[:_WARNINGS]
    sources = f"{wording.split_origin(dataset)} Documents come from {found.document_source}."
    more = len(dataset.warnings) - len(shown)
    blocks: list[Block] = [Table.of(tables.split_table(dataset))]
    if dataset.has_boxes:
        blocks.append(Table.of(tables.class_table(dataset)))
    blocks += texts(
        wording.accounting(dataset),
        "" if subject.private else sources,
        f"Not shown here: {counted(more, 'warning')} from loading." * bool(more),
    )
    return Section("The data set", f"{wording.contents(dataset)}.", [*blocks, *notes(*shown)])


def _slices(audit: Audit, evaluation: Evaluation | None) -> Section:
    return Section(
        "Overlap and novel pages",
        f"An overlap page shares {wording.what_is_shared(audit)} with training, and a novel page "
        "does not.",
        [
            *texts(wording.headline(audit), "" if evaluation else "No model was scored on them."),
            Table.of(tables.slice_size_table(audit)),
        ],
    )


def _not_compared(subject: Subject) -> Iterator[Section]:
    audit = subject.audit
    if audit.not_compared:
        names = tables.not_compared_table(audit)
        yield Section(
            "What could not be compared",
            "Such a page is neither overlap nor novel, since nothing is known of its template.",
            [
                *texts(audit.not_compared.warning(with_names=False), wording.at_worst(audit)),
                *([Table.of(names)] if len(names) and not subject.private else []),
            ],
        )


def _scores(result: Evaluation) -> Iterator[Section]:
    figures = {f"Each model's {result.metric.title} on each slice": score_charts.slice_bars(result)}
    if result.lead.gap.value is not None:
        figures["Gap and inflation"] = score_charts.gap_intervals(result, result.lead)
    yield Section(
        "What the overlap does to the score",
        f"{result.metric.explanation} The gap is overlap minus novel, and the inflation is "
        f"{score_wording.all_compared(result.lead)} minus novel. Brackets hold 95% intervals.",
        [
            Charts.of(figures),
            *([Table.of(score_tables.model_table(result))] if len(result.models) > 1 else []),
            *texts(score_wording.ranking(result), score_wording.resampling(result)),
            *notes(*(w for w in result.warnings if w not in result.audit.warnings)),
        ],
    )
    for model in result.models:
        yield Section(
            f"{model.name}, slice by slice",
            result.metric.lookup if model.baseline else score_wording.headline(result, model),
            [
                Table.of(score_tables.interval_table(model)),
                *(
                    [Table.of(score_tables.class_score_table(model))]
                    if model is result.lead
                    else []
                ),
                *texts(
                    score_wording.shared_classes(model),
                    score_wording.balance(model),
                    score_wording.empty_pages(model),
                ),
                *notes(*model.warnings[:_WARNINGS]),
            ],
        )


def _study(findings: list[Finding]) -> Iterator[Section]:
    for experiment, own in study_wording.by_experiment(findings).items():
        lead = study_wording.leading(own)
        yield Section(
            f"Retraining: {study_wording.TITLES[experiment].lower()}",
            study_wording.ABOUT[experiment],
            [
                *texts(study_wording.headline(lead), study_wording.certainty(lead)),
                Charts.of(study_charts.figures(own)),
                Table.of(study_wording.model_table(own)),
                Table.of(study_wording.run_table(own)),
                *texts(study_wording.READING[experiment], study_wording.method(own)),
                *notes(*dict.fromkeys(warning for one in own for warning in one.warnings)),
            ],
        )


def _sweep(subject: Subject) -> Section:
    audit = subject.audit
    blocks: list[Block] = [Table.of(tables.outcome_table(audit.sweep_with_tau, subject.evaluation))]
    if audit.overlap:
        figures = {"Overlap by τ": tuning_charts.overlap_by_tau(subject.curve, audit.outcome)}
        if subject.evaluation and (lead := subject.evaluation.lead).gap.value is not None:
            figures["The score by τ"] = score_charts.gap_by_tau(
                lead.sweep, audit.settings.tau, lead.source.metric
            )
        blocks.insert(0, Charts.of(figures))
    explanation = (
        f"{wording.tau(audit.signal)} This audit uses {audit.settings.tau:g}. A direct page "
        "matches a training page itself, and not through a chain of others."
    )
    return Section("At other thresholds", explanation, blocks)


def _clusters(subject: Subject) -> Iterator[Section]:
    audit = subject.audit
    if len(audit.clusters):
        yield Section(
            "Cluster sizes",
            f"A cluster is the pages of one template. {wording.clustering(audit)}",
            [Charts.of({"Clusters by size": tuning_charts.cluster_sizes(audit)})],
        )
    if gallery := examples.top_clusters(audit, subject.private):
        yield Section(
            "The top clusters",
            f"Those with the most overlap pages. {wording.cluster_pictures(audit)}",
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
            review_wording.headline(estimates, tau, subject.audit.signal.unit)
            if estimates.recommended
            else ""
        )
        cards = review_wording.answers(estimates, audit)
        blocks += [
            *texts(lead, review_wording.recommendation(estimates), review_wording.MEASURES),
            Items([f"{card.topic}: {card.figure}. {card.sentence}" for card in cards]),
            Charts.of({"Precision, recall and F1": review_charts.estimates_by_tau(estimates, tau)}),
        ]
    if review:
        blocks.append(Text(review_wording.coverage(review)))
        if len(agreed := review_tables.agreement_table(review.labels)):
            blocks.append(Table.of(agreed.drop(columns=["Reviewers"] * subject.private)))
    if subject.groups and (scores := subject.group_scores) is not None:
        best = review_wording.best_signal(scores, len(subject.groups.pages))
        blocks += [
            *texts(best, review_wording.PAIRWISE),
            Table.of(review_tables.signal_table(scores)),
        ]
    unchecked = f"τ = {tau:g} has not been checked against labelled pairs or known groups."
    return Section("Is the threshold right?", "", blocks or [Text(unchecked)])


def _corrections(subject: Subject) -> Section:
    audit, entries = subject.audit, subject.audit.settings.corrections.entries
    lines = [corrections.sentence(audit, entry, subject.private) for entry in entries[:MAX_ROWS]]
    if len(entries) > MAX_ROWS:
        lines.append(f"And {len(entries) - MAX_ROWS:,} more, which audit --json lists.")
    title = f"{corrections.title(audit)}." if entries else "No cluster was corrected."
    return Section("Manual corrections", "", [Text(title), *([Items(lines)] if lines else [])])
