"""Plan new splits, write them, and audit what was written."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from templateleak_core.arrays import Ints
from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.corrections import saved_corrections
from templateleak_core.auditing.options import make_settings, with_signal
from templateleak_core.auditing.result import Audit
from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.execution.executor import scheduled_on
from templateleak_core.exporting.export import Export
from templateleak_core.exporting.folder import check_folder, drafted
from templateleak_core.exporting.marker import mark
from templateleak_core.exporting.registry import needs_validation_split, writer
from templateleak_core.loading.load import Location, plan
from templateleak_core.phrases import counted
from templateleak_core.progress import Progress, silent
from templateleak_core.resplitting.other_signals import clusters_by, remaining_leak
from templateleak_core.resplitting.result import Resplit
from templateleak_core.resplitting.strategies import assign
from templateleak_core.resplitting.validation_split import with_validation_split
from templateleak_core.settings import (
    DEFAULT_BINS,
    DEFAULT_PERMUTATIONS,
    STRATEGIES,
    Settings,
    Splitting,
)
from templateleak_core.signals.registry import usable_signals
from templateleak_core.split_names import STANDARD_SPLITS
from templateleak_core.workspace.csv_files import to_csv

_TABLE = "splits.csv"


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
    signal: str | None = None,
    tau: float | None = None,
    bins: int = DEFAULT_BINS,
    method: str = "exact",
    verify: bool = True,
    field: str | None = None,
    linkage: str = "single",
    seed: int = 0,
    reference: str | None = None,
    target: str | None = None,
    corrections: bool = True,
    cache: bool = True,
    scheduler: str | None = None,
) -> Resplit:
    """Plan splits with no leak. With `out`, also write the data set there and audit that.

    The options are those of `templateleak split`. Raises `InputError` for an invalid one.
    """
    if not isinstance(dataset, Dataset):
        raise InputError("resplit takes a Dataset: call resplit(load(path)).")
    splitting = Splitting.of(strategy, shares, folds, validation_splits, by, also)
    settings = make_settings(
        dataset,
        signal=signal,
        tau=tau,
        field=field,
        linkage=linkage,
        bins=bins,
        method=method,
        verify=verify,
        permutations=DEFAULT_PERMUTATIONS,
        seed=seed,
        reference=reference,
        target=target,
        corrections=corrections,
    )
    if out is not None:
        check_folder(Path(out).expanduser(), dataset, overwrite)
    with scheduled_on(scheduler):
        planned = plan_resplit(Auditor(dataset, cache=cache), settings, splitting)
        return planned if out is None else write_resplit(planned, out, format, overwrite)


def plan_resplit(
    auditor: Auditor, settings: Settings, splitting: Splitting, progress: Progress = silent
) -> Resplit:
    """Always by connected components, since another linkage can part a page from its twin."""
    single = replace(settings, grouping=replace(settings.grouping, linkage="single"))
    before = auditor.audit(single, progress)
    others = [clusters_by(auditor, before, name, progress) for name in splitting.also]
    assignment = assign(before, splitting, others, progress)
    left = remaining_leak(auditor, before, splitting, assignment, progress)
    warnings = (*assignment.warnings, *([left.warning] if left else []))
    return Resplit(before, splitting, assignment, warnings, remaining=left)


def plan_each(
    auditor: Auditor, settings: Settings, chosen: Splitting, progress: Progress
) -> dict[str, Resplit | str]:
    """Every strategy's plan, or the reason that it has none."""
    plans: dict[str, Resplit | str] = {}
    for strategy in STRATEGIES:
        own = chosen if strategy == chosen.strategy else Splitting(strategy, also=chosen.also)
        try:
            plans[strategy] = plan_resplit(auditor, settings, own, progress)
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
    if not os.fspath(out):
        raise InputError("Name the folder to write to.")
    dataset, folder, audits = planned.before.dataset, Path(out).expanduser(), {}
    if needs_validation_split(dataset, format):
        planned = with_validation_split(planned)
    write, warnings = writer(dataset, format), dict.fromkeys(planned.warnings)
    with drafted(folder, dataset, overwrite, progress) as draft:
        for name, splits in planned.assignment.variants.items():
            export = Export(dataset, _named(planned, splits), draft.folder / name, progress)
            export.target(_TABLE).write_bytes(to_csv(planned.table(splits)))
            mark(export.out)
            write(export)
            written = _read_back(export, format not in (None, dataset.format), progress)
            after, notes = _audit(written, planned.before, progress)
            audits[name] = _moved(after, folder.resolve() / name)
            warnings |= dict.fromkeys([*export.warnings, *_renamed(export), *notes])
        if "" not in audits:
            (draft.folder / _TABLE).write_bytes(to_csv(planned.splits()))
    warnings |= dict.fromkeys(draft.warnings)
    return replace(planned, warnings=tuple(warnings), out=folder.resolve(), audits=audits)


def _named(planned: Resplit, splits: Ints) -> list[str | None]:
    names = (*planned.assignment.names, None)
    return [names[split] for split in splits.tolist()]


def _read_back(export: Export, converted: bool, progress: Progress) -> Dataset:
    """Fails unless every split has the pages and the boxes that it should."""
    source, wanted = export.dataset, Counter[tuple[str, str]]()
    for page, boxes in zip(export.pages, source.box_counts[export.pages].tolist(), strict=True):
        wanted.update({(export.split(page), "pages"): 1, (export.split(page), "boxes"): boxes})
    advice = "" if converted else " It can be written as COCO or YOLO instead."
    unusual = {split for split, _ in wanted} - set(STANDARD_SPLITS)
    pattern = None if converted else source.origin.document_pattern
    for table in [None, export.out / _TABLE][: 1 + bool(unusual)]:
        try:
            written = plan(export.out, table, pattern).load(False, progress)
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


def _audit(written: Dataset, before: Audit, progress: Progress) -> tuple[Audit, list[str]]:
    settings, notes = before.settings, []
    fields = before.signal.fields(written) if before.signal.fields else [None]
    if before.signal.lacks(written) or settings.grouping.field not in fields:
        settings = with_signal(settings, written, usable_signals(written)[0])
        notes.append(
            f"The export lacks what the {before.signal.name} signal compares, so it is audited "
            f"with {settings.grouping.signal}."
        )
    roles = {
        r: own if (own := getattr(settings, r)) in written.splits else None
        for r in ("reference", "target")
    }
    corrections = (
        saved_corrections(written) if settings.corrections.entries else settings.corrections
    )
    settings = replace(
        settings, reference=roles["reference"], target=roles["target"], corrections=corrections
    )
    return Auditor(written, cache=False).audit(settings, progress), notes


def _moved(audit: Audit, root: Path) -> Audit:
    """It was read in its draft."""
    origin = replace(audit.dataset.origin, path=str(root), splits=None)
    return replace(audit, dataset=replace(audit.dataset, root=root, image_root=root, origin=origin))


def _renamed(export: Export) -> list[str]:
    if not export.prefixes:
        return []
    page, prefix = next(iter(export.prefixes.items()))
    return [
        f"{counted(len(export.prefixes), 'page')} would have had another's name, and now begin "
        f"with their old split, as in {prefix}{export.stem(page)}."
    ]
