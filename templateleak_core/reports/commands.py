"""Build the `templateleak` command that reproduces a report or a re-split."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from templateleak_core._runtime.workspace import upload_name
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.demo.folder import is_demo
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.review.known_groups import KnownGroups
from templateleak_core.scoring.predictions.raw import MappingChoices
from templateleak_core.scoring.registry import DEFAULT_TASK
from templateleak_core.scoring.result import Evaluation, ModelScores
from templateleak_core.scoring.settings import DEFAULT_MAX_DETS
from templateleak_core.scoring.sources import model_names


def data_set_name(dataset: Dataset) -> str:
    path = Path(dataset.origin.path)
    return "demo" if is_demo(dataset.root) else upload_name(path) or path.name or dataset.root.name


def report_command(
    result: Audit | Evaluation,
    picked: ModelScores | None,
    groups: KnownGroups | None,
    private: bool,
) -> str:
    """Return the command for this report. If `private`, placeholders stand for file names."""
    audit = result.audit if isinstance(result, Evaluation) else result
    if audit.signal.given_digest:
        return _python_call(result, audit, picked)
    settings, words = audit.settings, _audit_words(audit, private)
    words += ["--sweep", ",".join(map(str, settings.sweep))]
    words += ["--permutations", str(settings.permutations)]
    if groups:
        words += ["--groups", "GROUPS.csv" if private else str(groups.path)]
    words += ["--report", "report.html", *["--private"] * private]
    if isinstance(result, Evaluation):
        return shlex.join(
            ["templateleak", "evaluate", *words, *_model_words(result, picked, private)]
        )
    return shlex.join(["templateleak", "audit", *words])


def _python_call(result: Audit | Evaluation, audit: Audit, picked: ModelScores | None) -> str:
    """Return Python in place of a command, which could not be given embeddings or labels."""
    settings, name = audit.settings, audit.signal.name
    keys = ("tau", "sweep", "permutations", "seed", "reference", "target")
    options = {key: getattr(settings, key) for key in keys} | {"linkage": settings.grouping.linkage}
    words = [f"{key}={value!r}" for key, value in options.items() if value is not None]
    call = "evaluate(dataset, predictions" if isinstance(result, Evaluation) else "audit(dataset"
    model = f", model={picked.name!r}" if picked else ""
    return f"report({call}, {name}={name}, {', '.join(words)}), 'report.html'{model})"


def split_command(plan: Resplit, out: str, format: str | None) -> str:
    splitting = plan.splitting
    options = {
        "validation-splits": splitting.validation_splits,
        "strategy": splitting.strategy,
        "shares": ",".join(f"{split}={share:.6g}" for split, share in splitting.shares),
        "folds": splitting.folds,
        "by": splitting.by,
        "also": ",".join(splitting.also),
        "families": splitting.families,
        "format": format,
        "out": out,
    }
    words = _audit_words(plan.before, private=False) + _flags(options)
    return shlex.join(["templateleak", "split", *words])


def _audit_words(audit: Audit, private: bool) -> list[str]:
    origin, settings, signal = audit.dataset.origin, audit.settings, audit.signal
    grouping = settings.grouping
    reading = {
        "splits": origin.splits,
        "split-names": ",".join(f"{name}={split}" for name, split in origin.split_names.items()),
        "images": origin.images,
        "document-pattern": origin.document_pattern,
    }
    if private:
        reading = {option: option.upper() for option, value in reading.items() if value}
    options = {
        "reference": settings.reference,
        "target": settings.target,
        "signal": grouping.signal,
        "field": grouping.field,
        "tau": settings.tau,
        "bins": grouping.bins if signal.has_bins else None,
        "method": None if grouping.method == "exact" else grouping.method,
        "linkage": None if grouping.linkage == "single" else grouping.linkage,
        "seed": settings.seed,
        "read-all": origin.read_all,
        "no-verify": not grouping.verify,
        "no-corrections": not settings.corrections.entries,
    }
    return ["PATH" if private else origin.path, *_flags(reading | options)]


def _model_words(result: Evaluation, picked: ModelScores | None, private: bool) -> list[str]:
    scoring = result.scoring
    # The command takes G from the first two files, so the two model sizes go first.
    trained = sorted(
        (m for m in result.models if not m.baseline), key=lambda m: m.name not in result.scale_pair
    )
    files = [
        model.source.path if model.source.path and not private else f"PREDICTIONS-{number}"
        for number, model in enumerate(trained, 1)
    ]
    choices = trained[0].source.choices if trained else MappingChoices()
    names = dict(zip(trained, model_names(files), strict=True))
    options = {
        "report-model": picked and names.get(picked, picked.name),
        "match-pages": choices.pages,
        "class-map": ",".join(f"{key}={name or ''}" for key, name in choices.classes),
        "metric": None if result.task is DEFAULT_TASK else result.task.key,
        "max-dets": None if scoring.max_dets == DEFAULT_MAX_DETS else scoring.max_dets,
        "scorer": None if scoring.scorer == "fast" else scoring.scorer,
        "scale-gap": scoring.scale_gap,
        "lookup": any(model.source.baseline for model in result.models),
        "predictions": bool(files),
    }
    return [*_flags(options), *files]


def _flags(options: Mapping[str, object]) -> list[str]:
    """Spell out options. True is a bare switch, and False, None and "" are left out."""
    words = []
    for name, value in options.items():
        if isinstance(value, bool):
            words += [f"--{name}"] if value else []
        elif value is not None and (text := str(value)):
            # As a separate word, a value that starts with a dash would be read as an option.
            words += [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]
    return words
