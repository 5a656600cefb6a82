"""Write an index of a data set's templates, and add batches to it."""

import hashlib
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
from templateleak_core._runtime.messages import InputError, Progress, silent
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.load import Location
from templateleak_core.datasets.split_names import STANDARD_SPLITS
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.indexing import keys
from templateleak_core.leakage.indexing.checking import check_batch
from templateleak_core.leakage.indexing.disguise import Disguise
from templateleak_core.leakage.indexing.evidence import EvidenceReader
from templateleak_core.leakage.indexing.file import IndexFile, reading, writing
from templateleak_core.leakage.indexing.profiles import small_picture, to_record
from templateleak_core.leakage.indexing.records import Batch, Header, PageRecord, TemplateRecord
from templateleak_core.leakage.indexing.result import Check, Index, batch_name
from templateleak_core.leakage.not_compared import NotCompared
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
    names = (
        "signal",
        "tau",
        "bins",
        "method",
        "field",
        "reference",
        "target",
        "private",
        "overwrite",
    )
    changed = [name for name in names if options[name]]
    changed += ["linkage"] * (options["linkage"] != "single") + ["verify"] * (
        options["verify"] is not None
    )
    if given := next(iter(changed), None):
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
        raise InputError(
            f"{dataset.root.name}: no page could be compared, so none can be indexed. "
            f"{signal.blind_spot}."
        )
    reader = EvidenceReader(dataset, settings.grouping, auditor.cache, progress)
    header = _first_header(audit, private, progress)
    with writing(path, extend=False) as file:
        records = (reader.record(page) for page in pages.tolist())
        digest = _write_pages(file, header, records, audit.clusters.labels[pages], progress)
        if not overwrite:
            _refuse_to_replace(path, header, digest)
        profiles = describe_clusters(dataset, reader.words, audit.clusters, progress)
        templates = [to_record(profiles.get(cluster)) for cluster in range(len(audit.clusters))]
        _write_templates(file, 0, templates, dataset, audit.clusters.first_pages, header, progress)
        _finish(file, header, audit.not_compared, digest, len(pages), len(pages), len(templates))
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
        header, first_new = file.header(), len(check.index.header.names)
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
        header.names += _numbered(first_new, len(new.names)) if header.is_private else new.names
        header.notes += [""] * len(new.names)
        header.families += new.families
        header.trained += [False] * len(new.names)
        _write_templates(
            file, first_new, new.records, dataset, new.clusters.first_pages, header, progress
        )
        _finish(
            file, header, check.not_compared, digest, len(pages), check.new_pages, len(new.names)
        )
    return Index(path, header, check.warnings)


def _first_header(audit: Audit, private: bool, progress: Progress) -> Header:
    named, count, tau = audit.templates.prepare(progress), len(audit.clusters), audit.settings.tau
    notes = {} if private else named.saved("note")
    reference = audit.roles.reference if audit.roles else ""
    return Header(
        grouping=audit.settings.grouping,
        tau=None if tau == audit.signal.default_tau else tau,
        salt=secrets.token_bytes(16) if private else b"",
        names=_numbered(0, count) if private else named.names().tolist(),
        notes=[notes.get(cluster, "") for cluster in range(count)],
        families=named.families.tolist(),
        trained=(audit.reference_counts > 0).tolist() if audit.roles else [True] * count,
        key_version=keys.VERSION,
        reference="" if private and reference not in STANDARD_SPLITS else reference,
    )


def _write_pages(
    file: IndexFile,
    header: Header,
    records: Iterator[PageRecord],
    templates: Ints,
    progress: Progress,
) -> str:
    """Append pages and their search keys, and note them in the header. Return their digest.

    A page that an earlier batch stored is passed over, since a folder may be added as it grows.
    """
    disguise, collector, counts = (
        Disguise(header.salt),
        keys.Collector(),
        Counter(header.evidence_counts),
    )
    stored, digests = set(np.frombuffer(header.page_digests, "V8").tolist()), []
    pages = zip(map(disguise.page, records), templates.tolist(), strict=True)
    for done in range(0, len(templates), keys.PAGES_AT_ONCE):
        progress("Writing the index", done / len(templates))
        first, chunk = len(header.page_templates), []
        for record, template in islice(pages, keys.PAGES_AT_ONCE):
            nameless = msgspec.msgpack.encode(msgspec.structs.replace(record, name=""))
            digests.append(digest := hashlib.sha256(nameless).digest()[:8])
            if digest not in stored or template >= len(header.names):
                chunk.append((record, digest))
                header.page_templates.append(template)
        if chunk:
            file.write(first, added := [record for record, _ in chunk])
            collector.add(first, added)
            counts.update(kind for record in added for kind in record.kinds)
            header.page_digests += b"".join(digest for _, digest in chunk)
    file.write(header.postings, postings := list(collector.postings()))
    header.postings, header.evidence_counts = header.postings + len(postings), dict(counts)
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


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
        if dataset.pictured_pages[page] and not header.is_private:
            progress("Drawing the templates", number / len(records))
            record = msgspec.structs.replace(record, picture=small_picture(dataset, page))
        file.write(start + number, [disguise.template(record)])


def _refuse_to_replace(path: Path, header: Header, digest: str) -> None:
    """An index may be all that is left of its data, so only the very same one may replace it."""
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(InputError), reading(path) as file:
        old = file.header()
        same_settings = (old.grouping, old.tau) == (header.grouping, header.tau)
        if same_settings and [batch.digest for batch in old.batches] == [digest]:
            return
    raise InputError(
        f"{path}: is there already. Give --add to add these pages to it, or --overwrite to "
        "replace it."
    )


def _numbered(start: int, count: int) -> list[str]:
    return [f"Template {number + 1}" for number in range(start, start + count)]


def _finish(
    file: IndexFile,
    header: Header,
    not_compared: NotCompared,
    digest: str,
    pages: int,
    new_pages: int,
    new_templates: int,
) -> None:
    """Note the batch in the header, and write that."""
    name = (
        f"Batch {len(header.batches) + 1}"
        if header.is_private
        else batch_name(not_compared.dataset)
    )
    missed = not_compared.most_pages
    header.batches.append(
        Batch(name, workspace.now(), pages, new_pages, new_templates, missed, digest)
    )
    file.write(0, [header])
