"""Write an index of a data set's templates, and add batches to it."""

import hashlib
import os
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from templateleak_core._runtime import workspace
from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.files import check_output
from templateleak_core._runtime.messages import InputError, Progress, printable, silent
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.load import Location
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.indexing import keys
from templateleak_core.leakage.indexing.checking import check_batch
from templateleak_core.leakage.indexing.disguise import Disguise
from templateleak_core.leakage.indexing.evidence import EvidenceReader
from templateleak_core.leakage.indexing.file import IndexFile, reading, writing
from templateleak_core.leakage.indexing.profiles import small_picture, to_record
from templateleak_core.leakage.indexing.records import Batch, Header, PageRecord, TemplateRecord
from templateleak_core.leakage.indexing.result import Check, Index
from templateleak_core.leakage.options import documents_audit_options, settings_from
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.settings import Settings
from templateleak_core.leakage.templates.describing import describe_clusters
from templateleak_core.similarity.settings import DEFAULT_SIGNAL
from templateleak_core.similarity.signals import image
from templateleak_core.similarity.signals.evidence import evidence_of
from templateleak_core.similarity.signals.registry import signal_named


@documents_audit_options
def index(
    dataset: Dataset,
    out: Location,
    *,
    private: bool = False,
    add: bool = False,
    overwrite: bool = False,
    signal: str | None = None,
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
) -> Index:
    """Write one file with which `check` recognises a data set's templates, without the data set.

    Parameters
    ----------
    dataset : Dataset
        What `load` returns. The pages of every split are indexed.
    out : path
        The file to write. It appears whole or not at all.
    private : bool, default False
        Store no picture, no name and no readable word.
    add : bool, default False
        Add these pages to the index at `out`, which keeps its settings, templates and names.
    overwrite : bool, default False
        Replace a file at `out`. Without it, only an index of these same pages is replaced.
    %(audit)s

    Returns
    -------
    Index
        `templates()` lists what it holds, and `batches()` what has been added to it.

    Raises
    ------
    InputError
        If an option is invalid, no page can be compared, or the file cannot be written.

    Examples
    --------
    >>> from templateleak_core import index, load
    >>> index(load("invoices/train"), "invoices.index").templates()["pages"].tolist()
    [3, 3, 3, 3]
    """
    if not isinstance(dataset, Dataset):
        raise InputError("index takes a Dataset: call index(load(path), file).")
    options, path = dict(locals()), Path(out).expanduser()
    with scheduled_on(scheduler):
        if add:
            refuse_new_settings(options)
            return add_batch(check_batch(dataset, path, cache))
        auditor, settings = Auditor(dataset, cache=cache), settings_from(dataset, options)
        return build_index(auditor, settings, path, private=private, overwrite=overwrite)


def refuse_new_settings(options: dict[str, object]) -> None:
    """Raise `InputError` if options that are for a new index were given with `add`."""
    names = "signal", "tau", "bins", "method", "field", "private", "overwrite"
    if given := next((name for name in names if options[name]), None):
        raise InputError(f"{given} is for a new index. One that is added to keeps its settings.")


def build_index(
    auditor: Auditor,
    settings: Settings,
    path: Path,
    *,
    private: bool,
    overwrite: bool,
    progress: Progress = silent,
) -> Index:
    dataset, signal = auditor.dataset, signal_named(settings.grouping.signal)
    check_output(path, "the index", [dataset.root / file for file in dataset.origin.files])
    if signal.unit != "page":
        raise InputError(f"An index holds pages, so it cannot use the {signal.name} signal.")
    if private and signal is image.SIGNAL:
        raise InputError("A private index holds no picture, so it cannot use the image signal.")
    audit = auditor.audit(replace(settings, sweep=(), permutations=1), progress)
    if not len(pages := np.flatnonzero(audit.clusters.labels >= 0)):
        raise InputError(f"{dataset.root.name}: no page could be compared, so none can be indexed.")
    reader = EvidenceReader(dataset, settings.grouping, auditor.cache, progress)
    header = _first_header(audit, private, progress)
    with writing(path, extend=False) as file:
        records = (reader.record(page) for page in pages.tolist())
        digest = _write_pages(file, header, records, audit.clusters.labels[pages], progress)
        if not overwrite:
            _refuse_to_replace(path, digest)
        profiles = describe_clusters(dataset, reader.words, audit.clusters, progress)
        templates = [to_record(profiles.get(cluster)) for cluster in range(len(audit.clusters))]
        _write_templates(file, 0, templates, dataset, audit.clusters.first_pages, header, progress)
        counts = len(pages), len(pages), len(audit.clusters), audit.not_compared.most_pages
        header.batches.append(Batch(_batch_name(dataset, header), workspace.now(), *counts, digest))
        file.write(0, [header])
    warnings = list(audit.omissions)
    if signal.name == DEFAULT_SIGNAL and evidence_of(dataset).has_headings.any():
        warnings.append("An index holds no headings, so a check compares each page by itself.")
    return Index(path, header, tuple(warnings))


def add_batch(check: Check, progress: Progress = silent) -> Index:
    """Append a checked batch's pages and new templates. No stored page is matched again."""
    pages, path, dataset = np.flatnonzero(check.templates >= 0), check.index.path, check.dataset
    if not len(pages):
        raise InputError(f"{dataset.root.name}: no page could be compared, so none can be added.")
    with writing(path, extend=True) as file:
        header, known = file.header(), len(check.index.header.names)
        if header.batches != check.index.header.batches:
            raise InputError(f"{path}: has changed since this batch was checked. Check it again.")
        if header.key_version != keys.VERSION:
            rebuilt = list(keys.from_pages(file, len(header.page_templates)))
            file.write(0, rebuilt)
            header.postings, header.key_version = len(rebuilt), keys.VERSION
        records = (check.records[page] for page in pages.tolist())
        digest = _write_pages(file, header, records, check.templates[pages], progress)
        if earlier := next((batch for batch in header.batches if batch.digest == digest), None):
            raise InputError(f"{path}: has these pages already, from {earlier.added[:10]}.")
        new = check.new
        header.names += _numbered(known, len(new.names)) if header.salt else new.names
        header.notes += [""] * len(new.names)
        header.families += new.families
        header.trained += [False] * len(new.names)
        _write_templates(
            file, known, new.records, dataset, new.clusters.first_pages, header, progress
        )
        counts = len(pages), check.new_pages, len(new.names), check.not_compared.most_pages
        header.batches.append(Batch(_batch_name(dataset, header), workspace.now(), *counts, digest))
        file.write(0, [header])
    return Index(path, header, check.warnings)


def _first_header(audit: Audit, private: bool, progress: Progress) -> Header:
    named, count, tau = audit.templates.prepare(progress), len(audit.clusters), audit.settings.tau
    notes = {} if private else named.saved("note")
    return Header(
        grouping=audit.settings.grouping,
        tau=None if tau == audit.signal.default_tau else tau,
        salt=secrets.token_bytes(16) if private else b"",
        names=_numbered(0, count) if private else named.names().tolist(),
        notes=[notes.get(cluster, "") for cluster in range(count)],
        families=named.families.tolist(),
        trained=(audit.reference_counts > 0).tolist() if audit.roles else [True] * count,
        key_version=keys.VERSION,
    )


def _write_pages(
    file: IndexFile,
    header: Header,
    records: Iterator[PageRecord],
    templates: Ints,
    progress: Progress,
) -> str:
    """Append pages and their search keys, and note them in the header. Return their digest."""
    digest, counts, disguise = (
        hashlib.sha256(),
        Counter(header.evidence_counts),
        Disguise(header.salt),
    )
    first, collector = len(header.page_templates), keys.Collector()
    for done in range(0, len(templates), keys.PAGES_AT_ONCE):
        progress("Writing the index", done / len(templates))
        plain = list(islice(records, keys.PAGES_AT_ONCE))
        digest.update(msgspec.msgpack.encode(plain))
        chunk = list(map(disguise.page, plain))
        file.write(first + done, chunk)
        collector.add(first + done, chunk)
        counts.update(kind for record in chunk for kind in record.kinds)
    file.write(header.postings, postings := list(collector.postings()))
    header.postings += len(postings)
    header.page_templates += templates.tolist()
    header.evidence_counts = dict(counts)
    return digest.hexdigest()


def _write_templates(
    file: IndexFile,
    start: int,
    records: Sequence[TemplateRecord],
    dataset: Dataset,
    examples: Ints,
    header: Header,
    progress: Progress,
) -> None:
    disguise = Disguise(header.salt)
    for number, (record, page) in enumerate(zip(records, examples.tolist(), strict=True)):
        if dataset.pictured_pages[page] and not header.salt:
            progress("Drawing the templates", number / len(records))
            record = msgspec.structs.replace(record, picture=small_picture(dataset, page))
        file.write(start + number, [disguise.template(record)])


def _refuse_to_replace(path: Path, digest: str) -> None:
    """An index may be all that is left of its data, so it is replaced only by its own like."""
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(InputError), reading(path) as old:
        if [batch.digest for batch in old.header().batches] == [digest]:
            return
    raise InputError(
        f"{path}: is there already, and is not an index of only these pages. Give --add to add "
        "them to it, or --overwrite to replace it."
    )


def _numbered(start: int, count: int) -> list[str]:
    return [f"Template {number + 1}" for number in range(start, start + count)]


def _batch_name(dataset: Dataset, header: Header) -> str:
    if header.salt:
        return f"Batch {len(header.batches) + 1}"
    return printable(os.path.basename(dataset.origin.path) or dataset.root.name)
