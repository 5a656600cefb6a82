"""Audit an export: with the signal that made the plan, and with the default signal."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.cache import key
from templateleak_core._runtime.messages import Progress, counted
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.exporting.export import Export, page_stem
from templateleak_core.datasets.words.page import Source
from templateleak_core.datasets.words.reading import can_have_words, pictures_left_out
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.corrections import saved_corrections
from templateleak_core.leakage.options import with_signal
from templateleak_core.leakage.resplitting.result import Resplit
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.settings import Settings
from templateleak_core.similarity.settings import DEFAULT_SIGNAL
from templateleak_core.similarity.signals.fixed_wording import FixedWording
from templateleak_core.similarity.signals.registry import signal_named

_DRAWN_PAGE = re.compile(r"_page_(\d{1,9})$")
"""The end of the name of a PDF page that an export has drawn as a picture."""


def is_default(settings: Settings) -> bool:
    """Return whether these settings use the default signal at its default τ."""
    signal = signal_named(DEFAULT_SIGNAL)
    return settings.grouping.signal == signal.name and settings.tau == signal.default_tau


def audit_export(export: Export, written: Dataset, before: Audit) -> tuple[Audit, Audit, list[str]]:
    """Return an export's audits under the plan's settings and under the defaults, and warnings."""
    # The cache holds OCR by the picture's content, so no exported page is read twice.
    written = replace(written, cached=before.cached, given_values=_given_values(export, written))
    settings = _settings_for(written, before)
    default = with_signal(settings, written, signal_named(DEFAULT_SIGNAL))
    fields = before.signal.field_choices(written) if before.signal.field_choices else [None]
    notes = []
    if before.signal.missing_input(written) or settings.grouping.field not in fields:
        settings = default
        notes.append(
            f"The export lacks what the {before.signal.name} signal compares, so it is audited "
            f"with {DEFAULT_SIGNAL}."
        )

    def audit(chosen: Settings) -> Audit:
        by_default = chosen.grouping.signal == DEFAULT_SIGNAL
        if by_default and (unread := _unread_pictures(export, written, before)).any():
            return _audit_without_pictures(written, unread, chosen, export.progress)
        return Auditor(written, cache=before.cached).audit(chosen, export.progress)

    after = audit(settings)
    return after, after if is_default(settings) else audit(default), notes


def _given_values(export: Export, written: Dataset) -> dict[str, np.ndarray]:
    """Return the source's embeddings or labels for the written pages, if all can be traced."""
    given = export.dataset.given_values
    if not given or ((sources := source_pages(export, written)) < 0).any():
        return {}
    return {name: values[sources] for name, values in given.items()}


def _unread_pictures(export: Export, written: Dataset, before: Audit) -> Flags:
    """Mark the exported pages whose pictures the source's audit skipped, to save time or bandwidth.

    The export is local and may be smaller, so its audit would otherwise read them.
    """
    source, pictured = before.dataset, written.pictured_pages & ~written.pdf_pages
    if not can_have_words(source) or written.pdf_files.all():
        return np.zeros(len(written), bool)
    if pictures_left_out(source):
        return pictured
    sources = FixedWording.of(source, before.cached, export.progress).sources
    if not (left_out := sources == Source.LEFT_OUT).any():
        return np.zeros(len(written), bool)
    return np.asarray(pictured & np.append(left_out, True)[source_pages(export, written)])


def _audit_without_pictures(
    written: Dataset, unread: Flags, settings: Settings, progress: Progress
) -> Audit:
    """Audit an export as if the `unread` pages had no picture."""
    table = written.page_table
    bare = replace(
        written,
        fingerprint=key(written.fingerprint, "without pictures"),
        page_table=table.assign(pictured=written.pictured_pages & ~unread),
    )
    found = Auditor(bare, cache=written.cached).audit(settings, progress)
    missed = np.flatnonzero(unread & (found.clusters.labels < 0))
    by_cause = {**found.not_compared.by_cause, "its picture was not read": missed}
    note = (
        f"As in the source, the pictures of {counted(int(unread.sum()), 'page')} were not read. "
        "To read them, give --read-all."
    )
    not_compared = replace(found.not_compared, by_cause=by_cause)
    return replace(found, dataset=written, not_compared=not_compared, left_out=(note,))


def leak_warnings(check: Audit, planned: Resplit, fold: str) -> list[str]:
    """Warn if the default signal finds overlap between splits that the plan was to separate."""
    found = [
        f"{row['target']} shares a template with {row['reference']} on {row['overlap_pages']:,} "
        f"of its {counted(row['test_pages'], 'page')}"
        for row in _leaking_pairs(check, planned).to_dict("records")
    ]
    if not found:
        return []
    advice = (
        "Split the export again, or use a lower τ."
        if is_default(planned.before.settings) or DEFAULT_SIGNAL in planned.splitting.also
        else "Split with the default signal and τ to remove that."
    )
    return [
        f"{fold or 'The export'} still leaks. By the default signal, {DEFAULT_SIGNAL}, "
        f"{'; '.join(found)}. {advice}"
    ]


def leaking_clusters(after: Audit, planned: Resplit, export: Export) -> list[Ints]:
    """If an export planned by the default signal leaks, return each source page's cluster in it."""
    if planned.before.signal.name != DEFAULT_SIGNAL or _leaking_pairs(after, planned).empty:
        return []
    sources, labels = source_pages(export, after.dataset), np.full(len(export.dataset), -1)
    labels[sources[sources >= 0]] = after.clusters.labels[sources >= 0]
    return [labels]


def source_pages(export: Export, written: Dataset) -> Ints:
    """Return the source's row for each written page, matched by name, or -1 if that is unclear."""
    by_name, sources = defaultdict(list), np.full(len(written), -1)
    source = export.dataset
    if source.given_rows and written.format == source.format:
        # Such rows may have no names of their own, and they are written in their order.
        for split in written.splits:
            pages = [page for page in export.pages if export.split(page) == split]
            sources[written.split_pages(split)] = pages
        return sources
    for page in reversed(export.pages):
        by_name[export.split(page), export.prefixes.get(page, "") + export.stem(page)].append(page)
    # A PDF's pages share its stem, and are taken in the order of their numbers.
    stems = list(map(page_stem, written.page_table["name"].tolist()))
    numbers = [int(match[1]) if (match := _DRAWN_PAGE.search(stem)) else 0 for stem in stems]
    for page in np.argsort(numbers, kind="stable").tolist():
        split, stem = written.split_name(page), stems[page]
        if waiting := by_name[split, stem] or by_name[split, _DRAWN_PAGE.sub("", stem)]:
            sources[page] = waiting.pop()
    return sources


def _leaking_pairs(audit: Audit, planned: Resplit) -> pd.DataFrame:
    """Return the rows of `split_pairs` with overlap that the strategy was to remove, each once."""
    pairs, roles = audit.split_pairs, audit.roles
    if planned.splitting.strategy != "resplit" and roles:
        wanted = (pairs["reference"] == roles.reference) & (pairs["target"] == roles.target)
    else:
        order = audit.dataset.splits.index
        wanted = pairs["reference"].map(order) < pairs["target"].map(order)
    return pairs[wanted & (pairs["overlap_pages"] > 0)]


def _settings_for(written: Dataset, before: Audit) -> Settings:
    """Adapt the source's settings to an export, whose splits and page rows are different."""
    settings = before.settings
    if settings.corrections.entries:
        settings = replace(settings, corrections=saved_corrections(written))
    reference = settings.reference if settings.reference in written.splits else None
    target = settings.target if settings.target in written.splits else None
    return replace(settings, reference=reference, target=target)
