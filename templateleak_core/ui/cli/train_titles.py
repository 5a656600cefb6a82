"""Train the title detector, or cross-validate it, on FinTOC's files or on PDFs' bookmarks."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from templateleak_core._runtime.messages import InputError, Progress, counted
from templateleak_core.titles.groups import DEFAULT_FOLDS, GROUPS, PRESETS, title_recipe
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, print_json, print_text, say, warn

if TYPE_CHECKING:
    from templateleak_core.datasets.dataset import Dataset

SCHEMA = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("training").add_argument
    add("--preset", choices=PRESETS, default="default", help="paper: only the paper's features")
    groups = ", ".join(GROUPS)
    add("--without", default="", metavar="GROUP,...", help=f"feature groups to leave out: {groups}")
    add(
        "--generated",
        type=int,
        metavar="N",
        help=f"generated prospectuses to add (default: {PRESETS['default'].generated}; paper: 0)",
    )
    add("--out", type=Path, metavar="FILE.json", help="train on the training split, and save here")
    add = parser.add_argument_group("cross-validation (the default without --out)").add_argument
    add("--folds", type=int, metavar="N", help=f"(default: {DEFAULT_FOLDS})")
    add("--groups", metavar="FILE.csv", help="known templates, in place of the signal's clusters")
    add("--ablation", action="store_true", help="also score it without each feature group")
    options.add_seed(add)
    options.add_clustering(parser)
    parser.set_defaults(sweep=(), permutations=1)
    options.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import check_output, write_whole
    from templateleak_core.reports.sentences import title_text
    from templateleak_core.reports.terminal import titles_summary
    from templateleak_core.titles.examples import generated_examples, labelled_pdfs, read_examples
    from templateleak_core.titles.fitting import ablate, fit, folds_of, validate
    from templateleak_core.titles.scores import Validation

    out, without = arguments.out, arguments.without.replace(",", " ").split()
    recipe = title_recipe(arguments.preset, without, arguments.generated)
    options.audit_settings(arguments, None)
    if (fold_count := DEFAULT_FOLDS if arguments.folds is None else arguments.folds) < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {fold_count}.")
    validating = not out or arguments.folds or arguments.groups or arguments.ablation
    validations, ablation = list[Validation](), {}
    with ConsoleProgress() as progress:
        plan = options.plan_loading(arguments, progress)
        if out:
            check_output(out, "--out", plan.paths)
        dataset = plan.load(arguments.cache, progress)
        warn(dataset.warnings)
        training_files = _training_files(dataset, arguments.reference)
        documents = labelled_pdfs(dataset, None if validating else training_files)
        templates = _templates(arguments, dataset, progress) if validating else {}
        examples, warnings = read_examples(dataset.root, documents, progress)
        warn(warnings)
        if validating and len(examples) < 2:
            raise InputError(f"{arguments.path}: cross-validation needs two documents with titles.")
        generated, groups = generated_examples(recipe.generated, progress), recipe.groups
        if out:
            progress("Training", 0.0)
            chosen = [examples[file] for file in training_files if file in examples]
            write_whole(out, [fit([*chosen, *generated], groups).to_json()])
            more = f" and {len(generated):,} generated" * bool(generated)
            say(f"Trained on {counted(len(chosen), 'document')}{more}, and wrote {out}.")
        if validating:
            validations = validate(
                examples, templates, groups, generated, fold_count, arguments.seed, progress
            )
        if arguments.ablation:
            one_each = {file: file for file in examples}
            folds = folds_of(one_each, fold_count, arguments.seed)
            ablation = ablate(examples, folds, groups, generated, progress)
    names = {document.index: document.name for document in documents}
    unmapped = [(names[file], title) for file in examples for title in examples[file].unmapped]
    if not arguments.json:
        print_text(titles_summary(validations, ablation, unmapped))
        return 0
    values: dict[str, Any] = {"schema": SCHEMA, "groups": groups, "generated": len(generated)}
    values |= {f"by_{unit}": None for unit in title_text.UNITS}
    for result in validations:
        by_document = {names[file]: tally.to_dict() for file, tally in result.tallies.items()}
        values[f"by_{result.unit}"] = result.to_dict() | {"documents": by_document}
    values["ablation"] = {group: tally.to_dict() for group, tally in ablation.items()}
    values["unmapped"] = [{"file": name, "page": t.page, "text": t.text} for name, t in unmapped]
    print_json(values | {"warnings": [*dataset.warnings, *warnings]})
    return 0


def _training_files(dataset: "Dataset", reference: str | None) -> list[int]:
    """Return the indices of the training split's files, or of all files if there is no split."""
    from templateleak_core.leakage.roles import choose_roles

    roles, _ = choose_roles(dataset, reference, None)
    pages = dataset.split_pages(roles.reference) if roles else slice(None)
    return sorted(set(dataset.page_files[pages].tolist()))


def _templates(
    arguments: argparse.Namespace, dataset: "Dataset", progress: Progress
) -> dict[int, int]:
    """Return each file's template, from --groups or an audit. An unlisted file is alone in one."""
    from templateleak_core._runtime.files import existing_path
    from templateleak_core.experiments.models.title_folds import file_templates
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.leakage.review.known_groups import read_groups

    if not arguments.groups:
        auditor = Auditor(dataset, cache=arguments.cache)
        return file_templates(auditor.audit(options.audit_settings(arguments, dataset), progress))
    known = read_groups(existing_path(arguments.groups), dataset)
    warn(known.warnings)
    listed = zip(dataset.page_files[known.pages].tolist(), known.templates.tolist(), strict=True)
    return {file: -1 - file for file in range(len(dataset.files))} | dict(listed)
