"""The report after its first page: the evidence, the audit's limits, and how to repeat it."""

from collections.abc import Iterator

import pandas as pd

from templateleak_core._runtime import __version__
from templateleak_core._runtime.messages import counted
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.experiments.predictors import baseline_of
from templateleak_core.experiments.study.result import Finding
from templateleak_core.leakage.audit_warnings import READER_FAILED
from templateleak_core.leakage.result import Audit
from templateleak_core.reports import commands
from templateleak_core.reports.charts import (
    permutation_charts,
    review_charts,
    score_charts,
    template_charts,
    tuning_charts,
)
from templateleak_core.reports.html import examples
from templateleak_core.reports.html.blocks import (
    MAX_ROWS,
    Block,
    Charts,
    Code,
    Items,
    Pictures,
    Section,
    Table,
    Text,
    notes,
    paragraph,
)
from templateleak_core.reports.html.subject import Subject
from templateleak_core.reports.sentences import (
    audit_text,
    review_text,
    score_text,
    study_text,
    template_text,
)
from templateleak_core.reports.tables import (
    audit_tables,
    review_tables,
    score_tables,
    template_tables,
)
from templateleak_core.scoring.result import Evaluation, ModelScores

_MAX_WARNINGS, _WEAKEST = 8, 10


def sections(subject: Subject) -> Iterator[Section]:
    """Yield the sections in reading order, leaving out those with nothing to show."""
    audit, evaluation = subject.audit, subject.evaluation
    yield _data_set(subject)
    if audit.overlap:
        yield _slices(audit, evaluation)
    if audit.not_compared:
        yield _not_compared(audit, subject.private)
    if evaluation and subject.model:
        yield from _scores(evaluation, subject.model)
        yield from _by_template(evaluation, subject.model, subject.private)
    yield from _studies(subject.findings)
    if audit.permutation:
        histogram = permutation_charts.null_histogram(audit.permutation)
        verdict = (
            score_text.verdict(evaluation) if evaluation else audit_text.verdict_meaning(audit)
        )
        yield Section(
            "The overlap against chance",
            f"Whole documents were shuffled between the splits {audit.settings.permutations:,} "
            f"times. {audit_text.Z_AND_P_HELP}",
            [
                *paragraph(audit_text.against_chance(audit), verdict),
                Charts.of({"The overlap of random splits": histogram}),
                *notes(audit_text.far_below_chance(audit)),
            ],
        )
    yield _sweep(subject)
    if comparison := audit_text.paper_method(audit):
        yield Section("The paper's method", audit_text.PAPER_METHOD_HELP, paragraph(comparison))
    yield from _clusters(audit, subject.private)
    if audit.leaks:
        yield Section(
            "Kinds of leak",
            "A page that leaks in several ways is counted under each. The second table gives the "
            "overlap for every pair of splits.",
            [Table.of(audit_tables.leak_table(audit)), Table.of(audit_tables.pair_table(audit))],
        )
    yield _validation(subject)
    yield _corrections(audit, subject.private)
    yield _limits(subject)
    yield _how_to_repeat(subject)


def _data_set(subject: Subject) -> Section:
    dataset = subject.audit.dataset
    shown = () if subject.private else dataset.warnings[:_MAX_WARNINGS]
    hidden = len(dataset.warnings) - len(shown)
    origins = f"{audit_text.split_origin(dataset)} {audit_text.document_origin(dataset)}"
    blocks: list[Block] = [Table.of(audit_tables.split_table(dataset))]
    if dataset.has_boxes:
        blocks.append(Table.of(audit_tables.class_table(dataset)))
    blocks += paragraph(
        audit_text.file_counts(dataset),
        audit_text.load_counts(dataset),
        "" if subject.private else origins,
        f"Not shown here: {counted(hidden, 'warning')} from loading." if hidden else "",
    )
    return Section("The data set", f"{audit_text.contents(dataset)}.", [*blocks, *notes(*shown)])


def _slices(audit: Audit, evaluation: Evaluation | None) -> Section:
    lead = paragraph(audit_text.headline(audit), "" if evaluation else "No model was scored.")
    return Section(
        "Overlap and novel pages",
        f"An overlap page shares {audit_text.what_is_shared(audit)} with training, and a novel "
        "page does not. These two sets of pages are called slices.",
        [*lead, Table.of(audit_tables.slice_size_table(audit))],
    )


def _not_compared(audit: Audit, private: bool) -> Section:
    blocks = paragraph(audit.not_compared.warning(with_names=False), audit_text.worst_case(audit))
    if not private and len(pages := audit_tables.not_compared_table(audit)):
        blocks.append(Table.of(pages))
    explanation = "Such a page is neither overlap nor novel, since its template is unknown."
    return Section("What could not be compared", explanation, blocks)


def _scores(result: Evaluation, featured: ModelScores) -> Iterator[Section]:
    figures = {f"Each model's {result.task.metric} on each slice": score_charts.slice_bars(result)}
    if featured.gap.value is not None:
        figures["Gap and inflation"] = score_charts.gap_intervals(result, featured)
    yield Section(
        "What the overlap does to the score",
        f"{result.task.explanation} The gap is the overlap score minus the novel score. The "
        f"inflation is the score on {score_text.all_compared_pages(featured)} minus the novel "
        "score. Brackets hold 95% intervals.",
        [
            Charts.of(figures),
            *([Table.of(score_tables.model_table(result))] if len(result.models) > 1 else []),
            *paragraph(score_text.ranking(result), score_text.resampling(result)),
            *notes(*(w for w in result.warnings if w not in result.audit.warnings)),
        ],
    )
    for model in result.models:
        blocks: list[Block] = [Table.of(score_tables.interval_table(model))]
        if model is featured:
            blocks.append(Table.of(score_tables.class_score_table(model)))
        gaps = score_text.shared_classes(model), score_text.balanced_gap(model)
        blocks += paragraph(*gaps, score_text.empty_pages(model))
        blocks += notes(*model.warnings[:_MAX_WARNINGS])
        headline = score_text.headline(result, model)
        explanation = baseline_of(result.task).about if model.baseline else headline
        yield Section(f"{model.name}, slice by slice", explanation, blocks)


def _by_template(result: Evaluation, model: ModelScores, private: bool) -> Iterator[Section]:
    metric = result.task.metric
    if len(table := result.by_template(model.name)) < 2:
        return
    if private:
        table["template"] = [f"Template {rank}" for rank in range(1, len(table) + 1)]
    figure = template_charts.score_by_training_pages(table, metric)
    yield Section(
        f"{model.name}, template by template",
        f"{template_text.means(result, model)} {template_text.LEARNING_HELP}",
        [
            Charts.of({"The score against training pages": figure}),
            *paragraph("These are the weakest templates.", template_text.ORDER_HELP),
            Table.of(template_tables.score_table(table.head(_WEAKEST), metric)),
        ],
    )


def _studies(all_findings: list[Finding]) -> Iterator[Section]:
    for experiment, findings in study_text.by_experiment(all_findings).items():
        lead = study_text.lead_finding(findings)
        yield Section(
            f"Retraining: {study_text.TITLES[experiment].lower()}",
            study_text.ABOUT[experiment],
            [
                *paragraph(study_text.headline(lead), study_text.certainty(lead)),
                Charts.of(score_charts.study_figures(findings)),
                Table.of(study_text.model_table(findings)),
                Table.of(study_text.run_table(findings)),
                *paragraph(study_text.TABLE_NOTES[experiment], study_text.method(findings)),
                *notes(*dict.fromkeys(warning for f in findings for warning in f.warnings)),
            ],
        )


def _sweep(subject: Subject) -> Section:
    audit, evaluation, tau = subject.audit, subject.evaluation, subject.audit.settings.tau
    blocks: list[Block] = [Table.of(audit_tables.outcome_table(audit.sweep_with_tau, evaluation))]
    if audit.overlap:
        figures = {"Overlap by τ": tuning_charts.overlap_by_tau(subject.curve, audit.outcome)}
        if (model := subject.model) and model.gap.value is not None:
            figures["The score by τ"] = score_charts.gap_by_tau(model.sweep, tau, model.source.task)
        blocks.insert(0, Charts.of(figures))
    explanation = (
        f"{audit_text.tau_help(audit.signal)} This audit uses {tau:g}. “Direct” counts the pages "
        "that match a training page themselves, and not only through a chain of similar pages."
    )
    return Section("At other thresholds", explanation, blocks)


def _clusters(audit: Audit, private: bool) -> Iterator[Section]:
    if len(audit.clusters):
        yield Section(
            "Cluster sizes",
            f"A cluster is the pages found to share one template. {audit_text.clustering(audit)}",
            [Charts.of({"Clusters by size": tuning_charts.cluster_sizes(audit)})],
        )
    if gallery := examples.top_clusters(audit, private):
        caption = f"These have the most overlap pages. {audit_text.gallery_caption(audit)}"
        yield Section("The top templates", caption, [Pictures(gallery)])
    if outlines := examples.twin_outlines(audit, private):
        caption = "Their headings, side by side. Numbering, dates and names are ignored."
        yield Section("Two documents from one template", caption, [Pictures(outlines)])


def _validation(subject: Subject) -> Section:
    audit, review, tau = subject.audit, subject.review, subject.audit.settings.tau
    blocks = notes(subject.label_error)
    if review and (estimates := review.estimates):
        headline = review_text.headline(estimates, tau, audit.signal.unit)
        lead = headline if estimates.recommended else ""
        cards = review_text.answers(review, audit)
        blocks += [
            *paragraph(lead, review_text.recommendation(estimates), review_text.MEASURES),
            *paragraph(review_text.without_corrections(audit)),
            Items([f"{card.topic}: {card.figure}. {card.sentence}" for card in cards]),
            Charts.of({"Precision, recall and F1": review_charts.estimates_by_tau(estimates, tau)}),
        ]
    if review:
        blocks.append(Text(review_text.coverage(review)))
        if len(agreed := review_tables.agreement_table(review.labels)):
            blocks.append(Table.of(agreed.drop(columns="Reviewers") if subject.private else agreed))
    if subject.groups and (scores := subject.group_scores) is not None:
        best = review_text.best_signal(scores, len(subject.groups.pages))
        blocks += paragraph(best, review_text.PAIRWISE_MEASURES)
        blocks.append(Table.of(review_tables.signal_table(scores)))
    unchecked = f"τ = {tau:g} has not been checked against labelled pairs or known groups."
    return Section("Is the threshold right?", "", blocks or [Text(unchecked)])


def _corrections(audit: Audit, private: bool) -> Section:
    entries = audit.settings.corrections.entries
    lines = [audit_text.describe_correction(audit, entry, private) for entry in entries[:MAX_ROWS]]
    if len(entries) > MAX_ROWS:
        lines.append(f"And {len(entries) - MAX_ROWS:,} more, which audit --json lists.")
    lead = audit_text.corrections_note(audit) or "No cluster was corrected."
    return Section("Manual corrections", "", [Text(lead), *([Items(lines)] if lines else [])])


def _limits(subject: Subject) -> Section:
    audit, items = subject.audit, [f"{subject.audit.signal.blind_spot}."]
    if audit.roles and audit.overlap:
        total = len(audit.dataset.split_pages(audit.roles.target))
        missed = int(audit.not_compared.pages[audit.roles.pages(audit.dataset)[1]].sum())
        if empty := total - audit.overlap.test_pages - missed:
            blank = ", which are blank" if audit.signal.not_compared_pages else ""
            items.append(
                f"The signal has nothing to compare on {empty:,} of the {total:,} "
                f"{audit_text.split_word(audit.roles.target)} pages{blank}. They are in neither "
                "slice."
            )
        items.append(
            "The test against chance judges how the split was made, and not the score. A random "
            "split passes it however much it leaks."
        )
    if subject.evaluation and not subject.findings:
        items.append(
            "A gap between the slices can arise because one is harder, as well as from "
            "memorisation. Only training without the shared templates shows the cause: see "
            "templateleak study."
        )
    items += [
        "Shared templates are not a problem if the model will only ever meet those same templates.",
        "The audit sees only this data set, and not what a pretrained model was trained on.",
    ]
    # The first page has the omissions too, but without the names of their files.
    hidden = audit.omissions if subject.private else ()
    warnings = [warning for warning in audit.warnings if warning not in hidden]
    if subject.private:  # These two warnings name files.
        generic = {audit.settings.corrections.problem: "The saved corrections could not be read."}
        warnings = [
            f"{READER_FAILED}." if w.startswith(READER_FAILED) else generic.get(w, w)
            for w in warnings
        ]
    return Section("The limits of this audit", "", [Items(items), *notes(*warnings)])


def _how_to_repeat(subject: Subject) -> Section:
    audit, settings = subject.audit, subject.audit.settings
    facts = {
        "Input fingerprint": fingerprint(audit.dataset),
        "Grouping": audit.grouping_text(),
        "Shuffles": f"{settings.permutations:,}",
        "Seed": str(settings.seed),
        "Version": f"TemplateLeak {__version__}",
    }
    explanation = (
        "The fingerprint identifies the data set, wherever it is stored. It covers the pages' "
        "names, splits, documents, boxes, text and fields, but not their images."
    )
    if settings.corrections.entries:
        explanation += " The corrections are in the workspace that this report was made from."
    table = pd.DataFrame(facts.items(), columns=["Setting", "Value"])
    result, picked = subject.evaluation or audit, None if subject.picked is None else subject.model
    command = commands.report_command(result, picked, subject.groups, subject.private)
    return Section("To repeat it", explanation, [Table.of(table), Code(command)])
