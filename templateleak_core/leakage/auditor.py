"""Run audits, reusing matches and shuffles between them, and predict when one would be slow."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from templateleak_core._runtime import cache as disk
from templateleak_core._runtime.arrays import Ints, release_memory
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import InputError, Progress, duration, silent
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.stored import StoredPages
from templateleak_core.leakage import audit_warnings
from templateleak_core.leakage.given_values import PerPage
from templateleak_core.leakage.not_compared import NotCompared
from templateleak_core.leakage.options import (
    dataset_and_settings,
    documents_audit_options,
    with_signal,
    with_single_linkage,
)
from templateleak_core.leakage.permutation import Shuffles, draw_shuffles, permutation_test
from templateleak_core.leakage.result import Audit, Outcome, PaperMethod
from templateleak_core.leakage.roles import SplitRoles, choose_roles
from templateleak_core.leakage.settings import DEFAULT_PERMUTATIONS, Settings
from templateleak_core.leakage.slices import Overlap, Slices, slice_target
from templateleak_core.similarity.clusters import Clusters, build_clusters, cut_forest
from templateleak_core.similarity.matching.linkage import ComponentTooLarge, merges
from templateleak_core.similarity.matching.matches import Collector, Matches
from templateleak_core.similarity.matching.minhash import SCHEME
from templateleak_core.similarity.matching.pairs import Pairs
from templateleak_core.similarity.settings import (
    DEFAULT_BINS,
    DEFAULT_SIGNAL,
    Corrections,
    Grouping,
)
from templateleak_core.similarity.signals.base import Signal, known_matches
from templateleak_core.similarity.signals.registry import paper_signal, signal_named

_LONG_SECONDS = 30.0
_MANY_PAGES = 20_000


@documents_audit_options
def audit(
    dataset: Dataset,
    *,
    signal: str | None = None,
    embeddings: PerPage | None = None,
    templates: PerPage | None = None,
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
        `overlap` has the headline figures, `permutation` the test against chance, `warnings` what
        may be wrong with them, and `pages()` a row for every page.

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
    dataset, settings = dataset_and_settings(dataset, locals())
    with scheduled_on(scheduler):
        return Auditor(dataset, cache=cache).audit(settings)


class Partition(NamedTuple):
    """An audit's matches, clusters and slices at one τ, without the permutation test."""

    roles: SplitRoles | None
    matches: Matches
    clusters: Clusters
    slices: Slices | None


class Auditor:
    """Audits one data set under changing settings. Threads may share it."""

    def __init__(self, dataset: Dataset, *, cache: bool = True) -> None:
        self.dataset = dataset
        self.cache = cache
        self._matches: MemoryCache[Matches] = MemoryCache(12)
        self._partitions: MemoryCache[Partition] = MemoryCache(2)
        self._seconds: MemoryCache[float] = MemoryCache(64)
        self._merges: MemoryCache[Pairs] = MemoryCache(40)
        self._shuffles: MemoryCache[Shuffles] = MemoryCache(2)
        self._outcomes: MemoryCache[Outcome] = MemoryCache(512)
        self._overlaps: MemoryCache[Overlap | None] = MemoryCache(512)
        self._omissions: MemoryCache[tuple[NotCompared, list[str]]] = MemoryCache(4)
        self._audits: MemoryCache[Audit] = MemoryCache(6)

    def audit(self, settings: Settings, progress: Progress = silent) -> Audit:
        return self._audits.get(settings, lambda: self._audit(settings, progress))

    def outcomes(
        self, settings: Settings, taus: Sequence[float], progress: Progress = silent
    ) -> list[Outcome]:
        """Return the figures at each τ, except where a component is too large for the linkage."""
        found = []
        for done, tau in enumerate(taus):
            # Keeping the lowest τ in the sweep lets every τ use the same matches.
            at_tau = replace(settings, tau=tau, sweep=(_floor(settings),))
            compute = partial(self._outcome, at_tau, progress, done / len(taus))
            with contextlib.suppress(ComponentTooLarge):
                found.append(self._outcomes.get(at_tau, compute))
        return found

    def overlap(self, settings: Settings, progress: Progress = silent) -> Overlap | None:
        """Return only the overlap, which saves the cost of a permutation test."""

        def compute() -> Overlap | None:
            slices = self.partition(settings, progress).slices
            return slices.counts if slices else None

        return self._overlaps.get(settings, compute)

    def partition(self, settings: Settings, progress: Progress = silent) -> Partition:
        """Match pages down to the sweep's lowest τ, cluster them at τ, and slice the target."""
        roles, _ = choose_roles(self.dataset, settings.reference, settings.target)
        matches = self._match(settings, progress)

        def compute() -> Partition:
            clusters = self._clusters(settings, matches, progress)
            if roles is None:
                return Partition(None, matches, clusters, None)
            documents = signal_named(settings.grouping.signal).counts_shared_documents
            slices = slice_target(self.dataset, roles, matches, clusters, settings.tau, documents)
            return Partition(roles, matches, clusters, slices)

        key = settings.grouping, matches.floor, settings.tau, settings.corrections, roles
        return self._partitions.get(key, compute)

    def seconds(self, settings: Settings) -> float:
        """Estimate how long matching the pages will take. It is 0 if the matches are cached."""
        grouping, floor, key = self._match_key(settings)
        if key in self._matches or (self.cache and disk.entry_path("matches", key).exists()):
            return 0.0
        estimate = partial(
            signal_named(grouping.signal).estimate_seconds, self.dataset, grouping, floor
        )
        return self._seconds.get(key, estimate)

    def _clusters(self, settings: Settings, matches: Matches, progress: Progress) -> Clusters:
        grouping, tau, dataset = settings.grouping, settings.tau, self.dataset
        signal, links = signal_named(grouping.signal), cut_forest(matches, tau)[0]
        if grouping.linkage != "single":
            score = partial(signal.score, dataset, grouping)
            compute = partial(merges, links, len(dataset), score, tau, grouping.linkage, progress)
            links = self._merges.get((grouping, tau, settings.corrections.split_off), compute)
        return build_clusters(
            links, signal.comparable(dataset, grouping), self._corrections(settings)
        )

    def _corrections(self, settings: Settings) -> Corrections:
        """Under a signal that compares documents, splitting off a page splits off its document."""
        signal, corrections = signal_named(settings.grouping.signal), settings.corrections
        if signal.unit == "page" or not corrections.split_off:
            return corrections
        leading = signal.unit_first_pages(self.dataset)
        return corrections.extended_to(
            lambda page: np.flatnonzero(leading == leading[page]).tolist()
        )

    def _audit(self, settings: Settings, progress: Progress) -> Audit:
        dataset, signal = self.dataset, signal_named(settings.grouping.signal)
        roles, notices = choose_roles(dataset, settings.reference, settings.target)
        with ThreadPoolExecutor(1) as pool:
            # Much of matching runs on one core, so the shuffles are drawn meanwhile. That cannot
            # be cancelled, so it is done only for up to the default number.
            if roles and not signal.prepare and settings.permutations <= DEFAULT_PERMUTATIONS:
                pool.submit(self._draw_shuffles, settings, roles, silent)
            roles, matches, clusters, slices = self.partition(settings, progress)
        outcome, *sweep = self.outcomes(settings, [settings.tau, *settings.sweep], progress)
        if too_large := sorted(set(settings.sweep) - {o.tau for o in sweep}):
            notices.append(
                f"The sweep leaves out τ = {', '.join(f'{tau:g}' for tau in too_large)}, where a "
                f"component is too large for {settings.grouping.linkage} linkage."
            )
        notices += filter(None, [settings.corrections.problem])
        unread = self._prepare(signal, progress)
        compared = clusters.labels >= 0
        not_compared, coverage = self._omissions.get(
            (settings.grouping, roles),
            lambda: (
                NotCompared.of(dataset, roles, signal, unread, compared),
                signal.coverage_warnings(dataset),
            ),
        )
        if signal.not_compared_pages is None:  # The others say so in their `coverage_warnings`.
            notices += audit_warnings.reader_warnings(dataset, unread[compared[unread]])
        if roles:
            notices += audit_warnings.split_warnings(
                dataset, roles, signal, compared, not_compared.affects_overlap
            )
        left_out = list(coverage)
        if roles and slices and signal.name == DEFAULT_SIGNAL:
            left_out += audit_warnings.ocr_estimate(
                dataset, roles, matches, slices.overlap, self.cache, progress
            )
        score = partial(signal.score, dataset, settings.grouping)
        return Audit(
            dataset=dataset,
            settings=settings,
            roles=roles,
            outcome=outcome,
            sweep=tuple(sweep),
            notices=tuple(notices),
            not_compared=not_compared,
            left_out=tuple(left_out),
            paper=self._paper_method(settings, progress) if roles else None,
            chaining=audit_warnings.chaining_warning(clusters, outcome.overlap, settings.tau, score)
            if settings.grouping.linkage == "single"
            else None,
            matches=matches,
            clusters=clusters,
            slices=slices,
            cached=self.cache,
        )

    def _paper_method(self, settings: Settings, progress: Progress) -> PaperMethod | None:
        """Under the default signal only, also run the paper's method at the paper's defaults."""
        signal = paper_signal(self.dataset) if settings.grouping.signal == DEFAULT_SIGNAL else None
        if signal is None:
            return None
        paper = with_single_linkage(with_signal(settings, self.dataset, signal))
        overlap = self.overlap(replace(paper, permutations=1, seed=0), progress)
        return PaperMethod(paper.grouping, paper.tau, overlap)

    def _draw_shuffles(self, settings: Settings, roles: SplitRoles, progress: Progress) -> Shuffles:
        grouping, count, seed = settings.grouping, settings.permutations, settings.seed

        def compute() -> Shuffles:
            signal = signal_named(grouping.signal)
            compared = signal.comparable(self.dataset, grouping)
            documents = signal.counts_shared_documents
            return draw_shuffles(self.dataset, roles, compared, documents, count, seed, progress)

        return self._shuffles.get((grouping.signal, grouping.field, roles, count, seed), compute)

    def _outcome(self, settings: Settings, progress: Progress, done: float) -> Outcome:
        roles, _, clusters, slices = self.partition(settings, progress)
        permutation = None
        if roles and slices:
            shuffles = self._draw_shuffles(settings, roles, progress)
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

    def _match_key(self, settings: Settings) -> tuple[Grouping, float, str]:
        """Return the grouping and the lowest τ to match with, and the matches' cache key."""
        grouping = replace(settings.grouping, linkage="single")
        floor = _floor(settings) if grouping.verify else settings.tau
        signal, split_off = signal_named(grouping.signal), settings.corrections.split_off
        key = disk.key(
            self.dataset.fingerprint, asdict(grouping), floor, signal.version, SCHEME, *split_off
        )
        if signal.given_digest:
            key = disk.key(key, signal.given_digest(self.dataset))
        return grouping, floor, key

    def _prepare(self, signal: Signal, progress: Progress) -> Ints:
        """Do the signal's slow work, once. Return the pages that could not be read."""
        if signal.prepare is None:
            return np.zeros(0, np.int64)
        return signal.prepare(self.dataset, self.cache, progress)

    def _match(self, settings: Settings, progress: Progress) -> Matches:
        grouping, floor, key = self._match_key(settings)
        dataset, signal = self.dataset, signal_named(grouping.signal)
        split_off = self._corrections(settings).split_off
        # Matches that lack some pages must not outlive the failure that kept those out.
        unread = self._prepare(signal, progress).tolist()
        stored = disk.key(key, unread) if unread else key

        def compute() -> Matches:
            if self.cache and (entry := disk.read("matches", stored)):
                return Matches.from_entry(entry)
            queries = dataset.queries if isinstance(dataset, StoredPages) else None
            if len(dataset) > _MANY_PAGES:
                release_memory()
            collect = partial(
                Collector,
                page_splits=dataset.page_splits,
                split_count=len(dataset.splits),
                split_off=split_off,
                queries=queries,
            )
            known = {} if split_off or queries is not None else known_matches(dataset)
            matches = known.get((grouping, floor))
            matches = matches or signal.match(dataset, grouping, floor, collect, progress)
            if self.cache:
                disk.write("matches", stored, matches.to_entry())
            return matches

        return self._matches.get(key, compute)


def _floor(settings: Settings) -> float:
    return min(signal_named(settings.grouping.signal).floor, settings.tau, *settings.sweep)


@dataclass(frozen=True)
class Cost:
    """How long a slow audit would take, with quicker settings if there are any."""

    seconds: float
    cheaper: Settings | None = None
    change: str = ""
    """How the cheaper settings differ, in words, such as "B = 32"."""

    @property
    def sentence(self) -> str:
        offer = f" It would be much quicker with {self.change}." if self.cheaper else ""
        return f"These settings will take roughly {duration(self.seconds)} on two cores.{offer}"


def high_cost(auditor: Auditor, settings: Settings) -> Cost | None:
    """Return an audit's cost before it starts, or None if it will be quick.

    Another signal is never offered as cheaper, since it may be quicker only because it sees less.
    """
    if (seconds := auditor.seconds(settings)) < _LONG_SECONDS:
        return None
    grouping, floor = settings.grouping, signal_named(settings.grouping.signal).floor
    exact = replace(grouping, method="exact", verify=True)
    sweep = [max(tau, floor) for tau in settings.sweep]
    offers = {
        "the exact method": replace(settings, grouping=exact),
        f"B = {DEFAULT_BINS}": replace(settings, grouping=replace(grouping, bins=DEFAULT_BINS)),
        f"no τ below {floor:g}": replace(settings, tau=max(settings.tau, floor), sweep=sweep),
    }
    for change, cheaper in offers.items():
        if auditor.seconds(cheaper) < max(_LONG_SECONDS / 2, seconds / 10):
            return Cost(seconds, cheaper, change)
    return Cost(seconds)
