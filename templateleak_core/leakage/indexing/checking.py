"""Check a batch against an index, by auditing it together with the likeliest stored pages."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import InputError, Progress, counted, listed, silent
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.load import Location
from templateleak_core.datasets.pictures import failures
from templateleak_core.leakage.auditor import Auditor, Partition
from templateleak_core.leakage.indexing import keys
from templateleak_core.leakage.indexing.disguise import Disguise
from templateleak_core.leakage.indexing.evidence import BATCH, KNOWN, EvidenceReader, as_dataset
from templateleak_core.leakage.indexing.file import IndexFile, reading
from templateleak_core.leakage.indexing.new_templates import find_new_templates
from templateleak_core.leakage.indexing.records import PICTURE, Header, PageRecord, Postings
from templateleak_core.leakage.indexing.result import Check, Index
from templateleak_core.leakage.not_compared import NotCompared
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.signals import image
from templateleak_core.similarity.signals.registry import signal_named

SMALL_INDEX = 2500
"""An index of up to so many pages is read whole, and needs no search."""
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 3, 24


def check(
    batch: Dataset, index: "Location | Index", *, cache: bool = True, scheduler: str | None = None
) -> Check:
    """Call each page of a batch known, new or not compared, and group the new ones by template.

    Parameters
    ----------
    batch : Dataset
        What `load` returns. Every page is checked, whatever its split.
    index : path or Index
        The file that `index` wrote. It is only read, and its settings are used.
    cache : bool, default True
        Whether to keep what is read from the batch, such as its OCR, in the workspace's cache.
    scheduler : str, optional
        The address of a Dask cluster for per-file work, such as OCR.

    Returns
    -------
    Check
        `pages()` has each page's status and template, and `pick(n)` the pages to label first.

    Raises
    ------
    InputError
        If the index is damaged or of a newer version, or the batch lacks what it compares.

    Examples
    --------
    >>> from templateleak_core import check, index, load
    >>> known = index(load("invoices/train"), "invoices.index")
    >>> check(load("invoices/test"), known).pages()["status"].tolist()
    ['known', 'known', 'new', 'new']
    """
    if not isinstance(batch, Dataset):
        raise InputError("check takes a Dataset: call check(load(path), file).")
    with scheduled_on(scheduler):
        return check_batch(
            batch, index.path if isinstance(index, Index) else Path(index).expanduser(), cache
        )


def check_batch(batch: Dataset, path: Path, cache: bool, progress: Progress = silent) -> Check:
    with reading(path) as file:
        index = Index(path, header := file.header())
        signal, grouping = signal_named(header.grouping.signal), header.grouping
        _require_input(batch, header)
        reader = EvidenceReader(batch, grouping, cache, progress)
        records = list(map(reader.record, range(len(batch))))
        disguised = list(map(Disguise(header.salt).page, records))
        progress("Searching the index", 0.0)
        stored = _likeliest_pages(file, header, disguised)
        known = list(file.read(PageRecord, stored.tolist()))
        joint = as_dataset(known, disguised, grouping.field)
        if len(stored) < len(header.page_templates):
            joint = replace(joint, queries=np.arange(len(joint)) >= len(known))
        failures(joint).update((len(known) + p, cause) for p, cause in failures(batch).items())
        settings = Settings(grouping, index.tau, sweep=(), reference=KNOWN, target=BATCH)
        partition = Auditor(joint, cache=False).partition(settings, progress)

        nearest = partition.matches.nearest[len(known) :, 0]
        similarity = partition.matches.nearest_similarity[len(known) :, 0]
        is_known = (nearest >= 0) & partition.matches.holds(np.nan_to_num(similarity), index.tau)
        not_compared, is_compared = _not_compared(
            batch, joint, partition, header, disguised, is_known
        )
        stored_templates = index.page_templates[stored]
        templates = np.where(is_known, np.append(stored_templates, -1)[nearest], -1)
        new = find_new_templates(
            file,
            header,
            batch,
            reader.words,
            partition,
            np.append(stored_templates, templates),
            is_compared & ~is_known,
            progress,
        )
    is_new = new.clusters.labels >= 0
    names = [page.name or f"page {n + 1}" for page, n in zip(known, stored.tolist(), strict=True)]
    warnings = [not_compared.warning()]
    if is_new.any() and (gaps := [added for added in header.batches if added.not_compared]):
        missed = counted(sum(added.not_compared for added in gaps), "page")
        warnings.append(
            f"The index lacks up to {missed} of {listed(added.name for added in gaps)} that could "
            "not be read. A page that is called new may share a template with one of those."
        )
    return Check(
        dataset=batch,
        index=index,
        templates=np.where(is_new, len(header.names) + new.clusters.labels, templates),
        similarity=np.where(is_compared, similarity, np.nan),
        nearest=[
            names[n] if n >= 0 and used else None
            for n, used in zip(nearest, is_compared, strict=True)
        ],
        new=new,
        not_compared=not_compared,
        warnings=tuple(filter(None, warnings)),
        records=records,
        score=lambda a, b: signal.score(joint, grouping, a + len(known), b + len(known)),
    )


def _require_input(batch: Dataset, header: Header) -> None:
    signal, field = signal_named(header.grouping.signal), header.grouping.field
    needed = signal.missing_input(batch)
    if field and signal.field_choices and field not in signal.field_choices(batch):
        needed = f"a field named {field}"
    if needed:
        raise InputError(
            f"{batch.root.name}: the index compares by {signal.name}, which needs {needed}."
        )


def _likeliest_pages(file: IndexFile, header: Header, batch: Sequence[PageRecord]) -> Ints:
    """Return the numbers of the stored pages to compare the batch with."""
    total = len(header.page_templates)
    if total <= SMALL_INDEX:
        return np.arange(total)
    is_current = header.key_version == keys.VERSION
    postings = (
        file.read(Postings, range(header.postings)) if is_current else keys.from_pages(file, total)
    )
    count = int(np.clip(SMALL_INDEX // len(batch), _FEWEST_CANDIDATES, _MOST_CANDIDATES))
    found = keys.candidates(keys.page_keys(batch), postings, total, count)
    return np.union1d(found[found >= 0], [0])  # An audit needs at least one known page.


def _not_compared(
    batch: Dataset,
    joint: Dataset,
    partition: Partition,
    header: Header,
    records: Sequence[PageRecord],
    is_known: Flags,
) -> tuple[NotCompared, Flags]:
    """Return why pages of the batch were not compared, and flag those that were."""
    signal, start = signal_named(header.grouping.signal), len(joint) - len(batch)
    compared, failed = partition.clusters.labels >= 0, np.array(list(failures(joint)), np.int64)
    found = NotCompared.of(joint, None, signal, failed, compared).by_cause
    by_cause = {cause: pages[pages >= start] - start for cause, pages in found.items()}
    # A page is new only if it was compared by evidence that most of the stored pages have.
    common = {
        k for k, count in header.evidence_counts.items() if 2 * count >= len(header.page_templates)
    }

    def is_fit(kinds: set[str]) -> bool:
        # A picture shows only a copy, so it is enough only for a page that has nothing else.
        by_picture_alone = signal is image.SIGNAL or kinds == {PICTURE}
        return bool(kinds & common if by_picture_alone else kinds & common - {PICTURE})

    unfit = np.array([not is_fit(record.kinds) for record in records])
    unfit &= compared[start:] & ~is_known
    held = " or ".join(sorted(common - {PICTURE}) or common) or "common evidence"
    by_cause[f"the index knows pages by their {held}, which it lacks"] = np.flatnonzero(unfit)
    causes = {cause: pages for cause, pages in by_cause.items() if len(pages)}
    return NotCompared(batch, None, causes), compared[start:] & ~unfit
