"""Run audits, paying once for each join and each set of shuffles."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.cache import Memory
from templateleak_core._runtime.errors import InputError
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core._runtime.progress import Progress, silent
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.not_compared import NotCompared, ocr_estimate
from templateleak_core.leakage.options import (
    by_components,
    documents_audit_options,
    make_settings,
    with_signal,
)
from templateleak_core.leakage.permutation import Shuffles, draw_shuffles, permutation_test
from templateleak_core.leakage.result import Audit, Outcome, PaperMethod
from templateleak_core.leakage.roles import (
    Roles,
    choose_roles,
    uncompared_pages,
    unread_pages,
    unshared_classes,
)
from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS, Settings
from templateleak_core.leakage.slices import Overlap, Slices, chaining_warning, slice_target
from templateleak_core.similarity.clusters import Clusters, cut, linked_by
from templateleak_core.similarity.matching.linkage import TooLarge, merges
from templateleak_core.similarity.matching.matches import Collector, Matches
from templateleak_core.similarity.matching.minhash import SCHEME
from templateleak_core.similarity.matching.pairs import Pairs
from templateleak_core.similarity.settings import DEFAULT_SIGNAL, Corrections, Grouping
from templateleak_core.similarity.signals.registry import paper_signal, signal_named


@documents_audit_options
def audit(
    dataset: Dataset,
    *,
    signal: str | None = None,
    tau: float | None = None,
    bins: int | None = None,
    method: str | None = None,
    verify: bool | None = None,
    field: str | None = None,
    linkage: str = "single",
    sweep: Sequence[float] | None = None,
    permutations: int = DEFAULT_PERMUTATIONS,
    seed: int = 0,
    reference: str | None = None,
    target: str | None = None,
    corrections: bool = True,
    cache: bool = True,
    scheduler: str | None = None,
) -> Audit:
    """Measure how much of the test split shares a template with the training split.

    Pages are clustered by template, the target split is divided into overlap and novel pages, and
    the overlap is tested against that of random splits.

    Parameters
    ----------
    dataset : Dataset
        What `load` returns.
    %(audit)s
    %(test)s

    Returns
    -------
    Audit
        `overlap` has the headline figures, and `pages()` has a row for every page.

    Raises
    ------
    InputError
        If an option is invalid, or the data set lacks what the signal compares.

    Examples
    --------
    >>> from templateleak_core import audit, load
    >>> result = audit(load("invoices"))
    >>> result.overlap.overlap_pages, result.overlap.test_pages
    (2, 4)
    >>> result.pages().query("slice == 'overlap'")["page"].tolist()
    ['acme-4.png', 'globex-4.png']
    """
    if not isinstance(dataset, Dataset):
        raise InputError("audit takes a Dataset: call audit(load(path)).")
    settings = make_settings(
        dataset,
        signal=signal,
        tau=tau,
        field=field,
        linkage=linkage,
        bins=bins,
        method=method,
        verify=verify,
        sweep=sweep,
        permutations=permutations,
        seed=seed,
        reference=reference,
        target=target,
        corrections=corrections,
    )
    with scheduled_on(scheduler):
        return Auditor(dataset, cache=cache).audit(settings)


class Partition(NamedTuple):
    roles: Roles | None
    matches: Matches
    clusters: Clusters
    slices: Slices | None


class Auditor:
    """Audits one data set under changing settings. Threads may share it."""

    def __init__(self, dataset: Dataset, *, cache: bool = True) -> None:
        self.dataset = dataset
        self.cache = cache
        self._matches: Memory[Matches] = Memory(12)
        self._partitions: Memory[Partition] = Memory(2)
        self._seconds: Memory[float] = Memory(64)
        self._merges: Memory[Pairs] = Memory(40)
        self._shuffles: Memory[Shuffles] = Memory(2)
        self._outcomes: Memory[Outcome] = Memory(512)
        self._overlaps: Memory[Overlap | None] = Memory(512)
        self._audits: Memory[Audit] = Memory(6)

    def audit(self, settings: Settings, progress: Progress = silent) -> Audit:
        return self._audits.get(settings, lambda: self._audit(settings, progress))

    def outcomes(
        self, settings: Settings, taus: Sequence[float], progress: Progress = silent
    ) -> list[Outcome]:
        """The figures at each of these thresholds, but for any that the linkage cannot take."""
        found = []
        for done, tau in enumerate(taus):
            # Holding on to the floor lets every τ share one join.
            at_tau = replace(settings, tau=tau, sweep=(_floor(settings),))
            work = partial(self._outcome, at_tau, progress, done / len(taus))
            with contextlib.suppress(TooLarge):
                found.append(self._outcomes.get(at_tau, work))
        return found

    def overlap(self, settings: Settings, progress: Progress = silent) -> Overlap | None:
        """The overlap alone, without the cost of a permutation test."""

        def work() -> Overlap | None:
            slices = self.partition(settings, progress).slices
            return slices.counts if slices else None

        return self._overlaps.get(settings, work)

    def partition(self, settings: Settings, progress: Progress = silent) -> Partition:
        """Match, cut at τ and slice. The matches reach down to the lowest τ of the sweep."""
        roles, _ = choose_roles(self.dataset, settings.reference, settings.target)
        matches = self._join(settings, progress)

        def work() -> Partition:
            clusters = self._clusters(settings, matches, progress)
            if roles is None:
                return Partition(None, matches, clusters, None)
            documents = signal_named(settings.grouping.signal).counts_shared_documents
            slices = slice_target(self.dataset, roles, matches, clusters, settings.tau, documents)
            return Partition(roles, matches, clusters, slices)

        key = settings.grouping, matches.floor, settings.tau, settings.corrections, roles
        return self._partitions.get(key, work)

    def _clusters(self, settings: Settings, matches: Matches, progress: Progress) -> Clusters:
        grouping, tau, dataset = settings.grouping, settings.tau, self.dataset
        signal, links = signal_named(grouping.signal), cut(matches, tau)[0]
        if grouping.linkage != "single":
            score = partial(signal.score, dataset, grouping)
            work = partial(merges, links, len(dataset), score, tau, grouping.linkage, progress)
            links = self._merges.get((grouping, tau, settings.corrections.alone), work)
        return linked_by(links, signal.comparable(dataset, grouping), self._corrections(settings))

    def _corrections(self, settings: Settings) -> Corrections:
        signal, own = signal_named(settings.grouping.signal), settings.corrections
        if signal.unit == "page" or not own.alone:
            return own
        leading = signal.leading_pages(self.dataset)
        return own.widened(lambda page: np.flatnonzero(leading == leading[page]).tolist())

    def _audit(self, settings: Settings, progress: Progress) -> Audit:
        roles, notices = choose_roles(self.dataset, settings.reference, settings.target)
        signal = signal_named(settings.grouping.signal)
        with ThreadPoolExecutor(1) as pool:
            # Much of a join runs on one core. These cannot be cancelled, so only the usual few.
            if roles and not signal.prepare and settings.permutations <= DEFAULT_PERMUTATIONS:
                pool.submit(self._shuffled, settings, roles, silent)
            roles, matches, clusters, slices = self.partition(settings, progress)
        outcome, *sweep = self.outcomes(settings, [settings.tau, *settings.sweep], progress)
        if too_large := sorted(set(settings.sweep) - {o.tau for o in sweep}):
            notices.append(
                f"The sweep leaves out τ = {', '.join(f'{tau:g}' for tau in too_large)}, where a "
                f"component is too large for {settings.grouping.linkage} linkage."
            )
        notices += filter(None, [settings.corrections.problem])
        not_compared = NotCompared.of(self.dataset, roles, signal)
        if signal.prepare:
            unread = signal.prepare(self.dataset, self.cache, progress)
            notices += unread_pages(self.dataset, unread[~not_compared.pages[unread]])
        if roles:
            in_reference, page = roles.pages(self.dataset)[0], signal.pages.format("page")
            page = f"readable {page}" if not_compared.affects_overlap else page
            if slices is None:
                notices.append(f"The {roles.target} split has no {page} to audit.")
            elif not clusters.count(in_reference).any():
                notices.append(f"The {roles.reference} split has no {page} to match.")
            elif signal.has_bins:
                notices += unshared_classes(self.dataset, roles)
            elif signal.robust and signal.missed is None:
                notices += uncompared_pages(self.dataset, roles, clusters.labels >= 0, signal.name)
        left_out = signal.left_out(self.dataset)
        if roles and slices and signal.name == DEFAULT_SIGNAL:
            left_out += ocr_estimate(
                self.dataset, roles, matches, slices.overlap, self.cache, progress
            )
        score = partial(signal.score, self.dataset, settings.grouping)
        return Audit(
            dataset=self.dataset,
            settings=settings,
            roles=roles,
            outcome=outcome,
            sweep=tuple(sweep),
            notices=tuple(notices),
            not_compared=not_compared,
            left_out=tuple(left_out),
            paper=self._paper_method(settings, progress) if roles else None,
            chaining=chaining_warning(clusters, outcome.overlap, settings.tau, score)
            if settings.grouping.linkage == "single"
            else None,
            matches=matches,
            clusters=clusters,
            slices=slices,
            cached=self.cache,
        )

    def _paper_method(self, settings: Settings, progress: Progress) -> PaperMethod | None:
        """Only the default is compared with the paper's method, which runs at its own defaults."""
        signal = paper_signal(self.dataset) if settings.grouping.signal == DEFAULT_SIGNAL else None
        if signal is None:
            return None
        own = by_components(with_signal(settings, self.dataset, signal))
        overlap = self.overlap(replace(own, permutations=1, seed=0), progress)
        return PaperMethod(own.grouping, own.tau, overlap)

    def _shuffled(self, settings: Settings, roles: Roles, progress: Progress) -> Shuffles:
        grouping, count, seed = settings.grouping, settings.permutations, settings.seed

        def work() -> Shuffles:
            signal = signal_named(grouping.signal)
            compared = signal.comparable(self.dataset, grouping)
            documents = signal.counts_shared_documents
            return draw_shuffles(self.dataset, roles, compared, documents, count, seed, progress)

        return self._shuffles.get((grouping.signal, grouping.field, roles, count, seed), work)

    def _outcome(self, settings: Settings, progress: Progress, done: float) -> Outcome:
        roles, _, clusters, slices = self.partition(settings, progress)
        permutation = None
        if roles and slices:
            shuffles = self._shuffled(settings, roles, progress)
            progress("Testing against chance", done)
            permutation = permutation_test(self.dataset, clusters, shuffles, slices.counts.fraction)
        largest, total = int(clusters.sizes.max(initial=0)), int(clusters.sizes.sum())
        return Outcome(
            tau=settings.tau,
            overlap=slices.counts if slices else None,
            permutation=permutation,
            cluster_count=len(clusters),
            largest_cluster=largest,
            largest_share=largest / total if total else None,
        )

    def seconds(self, settings: Settings) -> float:
        """Roughly how long the join will take; 0 if it has been done."""
        grouping, floor, key = self._join_key(settings)
        if key in self._matches or (self.cache and disk.entry_path("matches", key).exists()):
            return 0.0
        estimate = partial(signal_named(grouping.signal).seconds, self.dataset, grouping, floor)
        return self._seconds.get(key, estimate)

    def _join_key(self, settings: Settings) -> tuple[Grouping, float, str]:
        grouping = replace(settings.grouping, linkage="single")
        floor = _floor(settings) if grouping.verify else settings.tau
        version, alone = signal_named(grouping.signal).version, settings.corrections.alone
        key = disk.key(self.dataset.fingerprint, asdict(grouping), floor, version, SCHEME, *alone)
        return grouping, floor, key

    def _join(self, settings: Settings, progress: Progress) -> Matches:
        grouping, floor, key = self._join_key(settings)
        dataset, signal = self.dataset, signal_named(grouping.signal)
        alone = self._corrections(settings).alone
        if signal.prepare:
            signal.prepare(dataset, self.cache, progress)

        def work() -> Matches:
            if self.cache and (entry := disk.read("matches", key)):
                return Matches.from_entry(entry)
            collect = partial(
                Collector,
                page_splits=dataset.page_splits,
                split_count=len(dataset.splits),
                alone=alone,
            )
            matches = signal.match(dataset, grouping, floor, collect, progress)
            if self.cache:
                disk.write("matches", key, matches.to_entry())
            return matches

        return self._matches.get(key, work)


def _floor(settings: Settings) -> float:
    return min(signal_named(settings.grouping.signal).floor, settings.tau, *settings.sweep)
