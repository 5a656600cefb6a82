"""Train the title detector, or cross-validate it, on FinTOC's files or on PDFs' bookmarks."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.phrases import counted
from templateleak_core._runtime.progress import Progress
from templateleak_core.titles.groups import DEFAULT_FOLDS, GROUPS, PRESETS, title_recipe
from templateleak_core.ui.cli import options
from templateleak_core.ui.cli.console import ConsoleProgress, plain, say, warn

if TYPE_CHECKING:
    from templateleak_core.datasets.dataset import Dataset

SCHEMA = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_set(parser)
    add = parser.add_argument_group("training").add_argument
    add("--preset", choices=PRESETS, default="default", help="paper has its features alone")
    add("--without", default="", metavar="GROUP,...", help=f"switch off: {', '.join(GROUPS)}")
    add(
        "--generated",
        type=int,
        metavar="N",
        help=f"generated prospectuses to add (default: {PRESETS['default'].generated}; paper: 0)",
    )
    add("--out", type=Path, metavar="FILE.json", help="train on the training split, and save here")
    add = parser.add_argument_group("cross-validation, which is done unless --out is").add_argument
    add("--folds", type=int, metavar="N", help=f"(default: {DEFAULT_FOLDS})")
    add("--groups", metavar="FILE.csv", help="known templates, in place of the signal's clusters")
    add("--ablation", action="store_true", help="also score it without each feature group")
    add("--seed", type=int, default=0, help="(default: 0)")
    options.add_clustering(parser)
    parser.set_defaults(sweep=(), permutations=1)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a summary")


def run(arguments: argparse.Namespace) -> int:
    from templateleak_core._runtime.files import check_output, write_whole
    from templateleak_core.reports.sentences import title_text
    from templateleak_core.reports.terminal import titles_summary
    from templateleak_core.titles import validation
    from templateleak_core.titles.fitting import fit
    from templateleak_core.titles.labelled import generated_examples, labelled, read_examples
    from templateleak_core.titles.scores import Validation

    given, without = arguments, arguments.without.replace(",", " ").split()
    recipe = title_recipe(given.preset, without, given.generated)
    options.audit_settings(given, None)
    if (count := DEFAULT_FOLDS if given.folds is None else given.folds) < 2:
        raise InputError(f"Cross-validation takes at least 2 folds, not {count}.")
    validating = not given.out or given.folds or given.groups or given.ablation
    validations, ablation = list[Validation](), {}
    with ConsoleProgress() as progress:
        planned = options.planned(given, progress)
        if given.out:
            check_output(given.out, "--out", planned.paths)
        dataset = planned.load(not given.no_cache, progress)
        warn(dataset.warnings)
        trained = _training_files(dataset, given.reference)
        documents = labelled(dataset, None if validating else trained)
        templates = _templates(given, dataset, progress) if validating else {}
        examples, warnings = read_examples(dataset.root, documents, progress)
        warn(warnings)
        if validating and len(examples) < 2:
            raise InputError(f"{given.path}: cross-validation takes two documents with titles.")
        extra, groups = generated_examples(recipe.generated, progress), recipe.groups
        if given.out:
            progress("Training", 0.0)
            chosen = [examples[file] for file in trained if file in examples]
            write_whole(given.out, [fit([*chosen, *extra], groups).to_json()])
            more = f" and {len(extra):,} generated" * bool(extra)
            say(f"Trained on {counted(len(chosen), 'document')}{more}, and wrote {given.out}.")
        if validating:
            how = groups, extra, count, given.seed, progress
            validations = validation.validate(examples, templates, *how)
        if given.ablation:
            folds = validation.folds_of({file: file for file in examples}, count, given.seed)
            ablation = validation.ablate(examples, folds, groups, extra, progress)
    names = {own.index: own.name for own in documents}
    unmapped = [(names[file], title) for file, own in examples.items() for title in own.unmapped]
    if not given.json:
        print(plain(titles_summary(validations, ablation, unmapped)))
        return 0
    values: dict[str, Any] = {"schema": SCHEMA, "groups": groups, "generated": len(extra)}
    values |= {f"by_{unit}": None for unit in title_text.UNITS}
    for own in validations:
        each = {names[file]: tally.to_dict() for file, tally in own.tallies.items()}
        values[f"by_{own.unit}"] = own.to_dict() | {"documents": each}
    values["ablation"] = {group: tally.to_dict() for group, tally in ablation.items()}
    values["unmapped"] = [{"file": name, "page": t.page, "text": t.text} for name, t in unmapped]
    print(json.dumps(values | {"warnings": [*dataset.warnings, *warnings]}, indent=2))
    return 0


def _training_files(dataset: "Dataset", reference: str | None) -> list[int]:
    """With no training split, all of them."""
    from templateleak_core.leakage.roles import choose_roles

    roles, _ = choose_roles(dataset, reference, None)
    pages = dataset.split_pages(roles.reference) if roles else slice(None)
    return sorted(set(dataset.page_files[pages].tolist()))


def _templates(given: argparse.Namespace, dataset: "Dataset", progress: Progress) -> dict[int, int]:
    from templateleak_core._runtime.files import existing_path
    from templateleak_core.experiments.models.title_folds import file_templates
    from templateleak_core.leakage.auditor import Auditor
    from templateleak_core.leakage.review.known_groups import read_groups

    if not given.groups:
        auditor = Auditor(dataset, cache=not given.no_cache)
        return file_templates(auditor.audit(options.audit_settings(given, dataset), progress))
    known = read_groups(existing_path(given.groups), dataset)
    warn(known.warnings)
    listed = zip(dataset.page_files[known.pages].tolist(), known.templates.tolist(), strict=True)
    return {file: -1 - file for file in range(len(dataset.files))} | dict(listed)
