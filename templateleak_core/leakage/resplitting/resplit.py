"""Plan new splits, write them, and audit what was written."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.files import to_csv
from templateleak_core._runtime.messages import InputError, Progress, counted, silent
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.exporting.export import Export
from templateleak_core.datasets.formats.registry import (
    is_conversion,
    needs_validation_split,
    writer,
)
from templateleak_core.datasets.loading.load import Location, plan
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.given_values import PerPage
from templateleak_core.leakage.options import (
    dataset_and_settings,
    documents_audit_options,
    with_signal,
    with_single_linkage,
)
from templateleak_core.leakage.resplitting import checking
from templateleak_core.leakage.resplitting.export_folder import check_folder, new_draft
from templateleak_core.leakage.resplitting.marker import write_marker
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.resplitting.strategies import assign
from templateleak_core.leakage.resplitting.validation_split import with_validation_split
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.settings import STRATEGIES, Settings, Splitting
from templateleak_core.similarity.signals.registry import signal_named

_TABLE = "splits.csv"
_MOST_REWRITES = 4


@documents_audit_options
def resplit(
    dataset: Dataset,
    *,
    strategy: str = "resplit",
    out: Location | None = None,
    format: str | None = None,
    overwrite: bool = False,
    shares: Mapping[str, float] | None = None,
    folds: int | None = None,
    validation_splits: bool = False,
    by: str | None = None,
    also: str | Sequence[str] = (),
    families: bool = False,
    signal: str | None = None,
    embeddings: PerPage | None = None,
    templates: PerPage | None = None,
    tau: float | None = None,
    bins: int | None = None,
    method: str | None = None,
    verify: bool | None = None,
    field: str | None = None,
    linkage: str = "single",
    seed: int = 0,
    reference: str | None = None,
    target: str | None = None,
    corrections: bool = True,
    cache: bool = True,
    scheduler: str | None = None,
) -> Resplit:
    """Plan splits that share no template. With `out`, also write them, and audit what was written.

    Parameters
    ----------
    dataset : Dataset
        What `load` returns. Its files are never changed.
    strategy : {"resplit", "filter-test", "prune-train"}, default "resplit"
        "resplit" assigns each group of related pages to one split. "filter-test" drops the test
        pages that overlap, and "prune-train" drops the training pages that they match.
    out : path, optional
        A new or empty folder for the export. Without it, nothing is written.
    format : {"coco", "yolo"}, optional
        The format of the export. The default is the data set's own.
    overwrite : bool, default False
        Replace an earlier export in `out`. Files that you added to it are kept.
    shares : dict, optional
        Each split's share of the pages, as ``{"train": 0.8, "test": 0.2}``. The default keeps the
        present shares.
    folds : int, optional
        Make this many grouped folds, from 2 to 20, in place of one set of splits.
    validation_splits : bool, default False
        Make one test split, and four 80/20 training and validation splits of the rest.
    by : str, optional
        A column of `dataset.fields`, such as a date. The groups with its latest values go to test.
    also : str or sequence of str, optional
        Further signals whose clusters are kept whole too.
    families : bool, default False
        Keep each family whole, so that no form has one edition in training and another in test.
    %(audit)s

    Returns
    -------
    Resplit
        `splits()` has each document's new split, and `after` is the audit of the export.

    Raises
    ------
    InputError
        If an option is invalid, or the export cannot be written. Nothing is then left in `out`.

    Examples
    --------
    >>> from templateleak_core import load, resplit
    >>> fixed = resplit(load("invoices"), out="clean")
    >>> fixed.before.overlap.fraction, fixed.after.overlap.fraction
    (0.5, 0.0)
    """
    if not isinstance(dataset, Dataset):
        raise InputError("resplit takes a Dataset: call resplit(load(path)).")
    splitting = Splitting.of(strategy, shares, folds, validation_splits, by, also, families)
    dataset, settings = dataset_and_settings(dataset, locals())
    if out is not None:
        check_folder(Path(out).expanduser(), dataset, overwrite)
    with scheduled_on(scheduler):
        planned = plan_resplit(Auditor(dataset, cache=cache), settings, splitting)
        return planned if out is None else write_resplit(planned, out, format, overwrite)


def plan_resplit(
    auditor: Auditor, settings: Settings, splitting: Splitting, progress: Progress = silent
) -> Resplit:
    """Plan new splits, always by single linkage, since another can separate matching pages."""
    before = auditor.audit(with_single_linkage(settings), progress)
    others = [_clusters_by(auditor, before, name, progress) for name in splitting.also]
    if splitting.families:
        others.append(before.templates.prepare(progress).page_families)
    return _plan(before, splitting, others, progress)


def _plan(
    before: Audit, splitting: Splitting, others: Sequence[Ints], progress: Progress
) -> Resplit:
    assignment = assign(before, splitting, others, progress)
    return Resplit(before, splitting, assignment, tuple(assignment.warnings), tuple(others))


def plan_each(
    auditor: Auditor, settings: Settings, chosen: Splitting, progress: Progress
) -> dict[str, Resplit | str]:
    """Return every strategy's plan, or the reason that it has none."""
    plans: dict[str, Resplit | str] = {}
    for strategy in STRATEGIES:
        plain = Splitting(strategy, also=chosen.also, families=chosen.families)
        splitting = chosen if strategy == chosen.strategy else plain
        try:
            plans[strategy] = plan_resplit(auditor, settings, splitting, progress)
        except InputError as error:
            plans[strategy] = str(error)
    return plans


def write_resplit(
    planned: Resplit,
    out: Location,
    format: str | None,
    overwrite: bool,
    progress: Progress = silent,
) -> Resplit:
    """Export a plan to `out`, and return it with the export's audits.

    The default signal weighs words by how common they are, so an export that has lost pages can
    show matches that its source did not. It is then planned and written again with those too.
    """
    if not os.fspath(out):
        raise InputError("Name the folder to write to.")
    before, folder = planned.before, Path(out).expanduser()
    with new_draft(folder, before.dataset, overwrite, progress) as draft:
        result, leaking = _write_folders(planned, draft.folder, format, progress)
        notes = []
        for _ in range(_MOST_REWRITES):
            if not leaking:
                break
            others = [*planned.further_clusters, *leaking]
            try:
                planned = _plan(before, planned.splitting, others, progress)
            except InputError:
                break  # Nothing would be left, so the export stands with its warning.
            shutil.rmtree(draft.folder)
            draft.folder.mkdir()
            write_marker(draft.folder)
            result, leaking = _write_folders(planned, draft.folder, format, progress)
            notes = [
                "A first draft showed further matches when it was audited, so the export was "
                "written again without those leaks. The sizes therefore differ from the plan's."
            ]
    place = folder.resolve()
    return replace(
        result,
        warnings=tuple(dict.fromkeys([*result.warnings, *notes, *draft.warnings])),
        out=place,
        audits={name: _relocate(audit, place / name) for name, audit in result.audits.items()},
        checks={name: _relocate(audit, place / name) for name, audit in result.checks.items()},
    )


def _write_folders(
    planned: Resplit, draft: Path, format: str | None, progress: Progress
) -> tuple[Resplit, list[Ints]]:
    """Write and audit each fold. Return the result, and the clusters of folds that still leak."""
    dataset, audits, checks, leaking = planned.before.dataset, {}, {}, list[Ints]()
    if needs_validation_split(dataset, format):
        planned = with_validation_split(planned)
    write, warnings = writer(dataset, format), list(planned.warnings)
    split_names = (*planned.assignment.names, None)  # A dropped page has the index -1.
    for name, splits in planned.assignment.by_fold.items():
        export = Export(dataset, [split_names[s] for s in splits.tolist()], draft / name, progress)
        export.target(_TABLE).write_bytes(to_csv(planned.fold_splits(splits)))
        write_marker(export.out)
        write(export)
        written = _read_back(export, is_conversion(dataset, format), progress)
        audits[name], checks[name], notes = checking.audit_export(export, written, planned.before)
        warnings += [*export.warnings, *_renaming_warnings(export), *notes]
        warnings += checking.leak_warnings(checks[name], planned, name)
        leaking += checking.leaking_clusters(audits[name], planned, export)
    if "" not in audits:
        (draft / _TABLE).write_bytes(to_csv(planned.splits()))
    return replace(planned, warnings=tuple(warnings), audits=audits, checks=checks), leaking


def _clusters_by(auditor: Auditor, before: Audit, name: str, progress: Progress) -> Ints:
    """Return each page's cluster, or -1, under the named signal at its default τ."""
    signal = signal_named(name)
    if needed := signal.missing_input(auditor.dataset):
        raise InputError(f"The {name} signal needs {needed}.")
    settings = with_signal(before.settings, auditor.dataset, signal)
    return auditor.partition(settings, progress).clusters.labels


def _read_back(export: Export, converted: bool, progress: Progress) -> Dataset:
    """Load an export, and fail unless every split has the pages and the boxes that it should."""
    source, wanted = export.dataset, Counter[tuple[str, str]]()
    for page, boxes in zip(export.pages, source.box_counts[export.pages].tolist(), strict=True):
        wanted.update({(export.split(page), "pages"): 1, (export.split(page), "boxes"): boxes})
    advice = "" if converted else " It can be written as COCO or YOLO instead."
    unusual = {split for split, _ in wanted} - set(STANDARD_SPLITS)
    pattern = None if converted else source.origin.document_pattern
    # A split with an unusual name may be recognised only through the export's splits.csv.
    for table in (None, export.out / _TABLE) if unusual else (None,):
        try:
            found_files = plan(export.out, table, pattern, read_all=source.origin.read_all)
            written = found_files.load(False, progress)
        except InputError as error:
            raise InputError(
                f"Nothing was written: the export could not be read back. {error}{advice}"
            ) from error
        sizes = written.summary().to_dict("index")
        found = Counter({(str(s), k): n[k] for s, n in sizes.items() for k in ("pages", "boxes")})
        if +found == +wanted:
            return written
    split, kind = min(key for key in {*wanted, *found} if wanted[key] != found[key])
    raise InputError(
        f"Nothing was written: read back, {split} had {found[split, kind]:,} {kind} and not "
        f"{wanted[split, kind]:,}. Have the files changed since they were loaded?{advice}"
    )


def _relocate(audit: Audit, root: Path) -> Audit:
    """Point an audit that was made in the draft folder at the export's final folder."""
    origin = replace(audit.dataset.origin, path=str(root), splits=None)
    return replace(audit, dataset=replace(audit.dataset, root=root, image_root=root, origin=origin))


def _renaming_warnings(export: Export) -> list[str]:
    if not export.prefixes:
        return []
    page, prefix = next(iter(export.prefixes.items()))
    return [
        f"{counted(len(export.prefixes), 'page')} would have taken another's name, so their names "
        f"now begin with their old split, as in {prefix}{export.stem(page)}."
    ]
