"""Score models on an audit's slices, with intervals and warnings. Each model is matched once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from templateleak_core._runtime.arrays import Floats
from templateleak_core._runtime.cache import MemoryCache
from templateleak_core._runtime.messages import Progress, listed, silent
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.groups import whole_documents
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.roles import scored_split
from templateleak_core.leakage.settings import Settings
from templateleak_core.scoring.confounds import Confounds, compare_slices
from templateleak_core.scoring.intervals import MIN_EFFECTIVE, Resampling, margins, plan_resampling
from templateleak_core.scoring.result import Estimate, Evaluation, ModelScores, Slicing, TauGap
from templateleak_core.scoring.settings import Scoring
from templateleak_core.scoring.sources import Source
from templateleak_core.scoring.task import ScoredModel, Task, Truth
from templateleak_core.similarity.matching.linkage import ComponentTooLarge

_FEW_ITEMS = 10


class Evaluator:
    """Evaluates models on one data set, reusing work as settings change. Threads may share it."""

    def __init__(self, auditor: Auditor) -> None:
        self.auditor = auditor
        self._truths: MemoryCache[Truth] = MemoryCache(2)
        self._slicings: MemoryCache[Slicing] = MemoryCache(64)
        self._models: MemoryCache[ScoredModel] = MemoryCache(16)
        self._estimates: MemoryCache[list[Estimate]] = MemoryCache(256)

    def truth(self, settings: Settings, task: Task) -> Truth:
        dataset = self.auditor.dataset
        split = scored_split(dataset, settings.reference, settings.target)
        return self._truths.get((split, task.key), lambda: task.truth(dataset, split))

    def model(self, source: Source, settings: Settings, progress: Progress) -> ScoredModel:
        truth = self.truth(settings, source.task)

        def work() -> ScoredModel:
            raw = source.read(progress)
            progress(f"Matching predictions to true {source.task.items}", 0.0)
            return source.task.match(raw, truth, source.choices)

        return self._models.get((source.version, source.choices, truth.split), work)

    def evaluate(
        self,
        settings: Settings,
        scoring: Scoring,
        sources: Sequence[Source],
        progress: Progress = silent,
        *,
        intervals: bool = True,
    ) -> Evaluation:
        """Score sources of one task. `intervals=False` gives only the intervals already known."""
        audit = self.auditor.audit(settings, progress)
        slicing = self._slicing(settings, sources[0].task, progress)
        truth, plan = slicing.truth, None
        if all(truth.page_counts[pages].any() for pages in (slicing.overlap, slicing.novel)):
            documents = whole_documents(truth.dataset)[truth.pages]
            plan = plan_resampling(
                documents, slicing.clusters, truth.page_counts, slicing.overlap, slicing.novel
            )
        confounds = compare_slices(truth, slicing.overlap, slicing.novel)
        models = tuple(
            self._scores(source, audit, scoring, confounds, plan, progress, intervals)
            for source in sources
        )
        scale_gap, pair = _scale_gap(models, scoring)
        warnings = (*audit.warnings, *slice_warnings(sources[0].task, slicing, plan))
        return Evaluation(
            audit, scoring, models, scale_gap, pair, slicing, plan, confounds, warnings
        )

    def gaps(
        self,
        task: Task,
        model: ScoredModel,
        settings: Settings,
        taus: Sequence[float],
        cap: int,
        progress: Progress,
    ) -> tuple[TauGap, ...]:
        """Return the model's gap at each τ, skipping any at which the linkage is too costly."""
        rows = []
        for tau in taus:
            try:
                at_tau = replace(settings, tau=tau, sweep=(min(taus),))
                slicing = self._slicing(at_tau, task, progress)
            except ComponentTooLarge:
                continue
            overlap, novel = (model.score(pages, cap) for pages in (slicing.overlap, slicing.novel))
            gap = None if overlap is None or novel is None else overlap - novel
            rows.append(TauGap(tau, int(slicing.overlap.sum()), overlap, novel, gap))
        return tuple(rows)

    def _slicing(self, settings: Settings, task: Task, progress: Progress) -> Slicing:
        return self._slicings.get(
            (replace(settings, sweep=(), permutations=1, seed=0), task.key),
            lambda: Slicing.of(
                self.truth(settings, task), self.auditor.partition(settings, progress)
            ),
        )

    def _scores(
        self,
        source: Source,
        audit: Audit,
        scoring: Scoring,
        confounds: Confounds,
        plan: Resampling | None,
        progress: Progress,
        intervals: bool,
    ) -> ModelScores:
        settings, cap = audit.settings, scoring.max_dets
        model = self.model(source, settings, progress)
        slicing = self._slicing(settings, source.task, progress)
        slices = {}
        for done, (name, pages) in enumerate(slicing.slices.items()):
            if scoring.scorer != "fast":
                progress(f"Scoring with {scoring.scorer}", done / len(slicing.slices))
            slices[name] = model.slice_score(pages, cap, scoring.scorer)

        key = (source.version, source.choices, settings, cap)
        resampled = intervals or (key, True) in self._estimates
        work = partial(estimate_differences, model, slicing, confounds.weights, cap)
        gap, inflation, shared, balanced, annotated, overlap, novel = self._estimates.get(
            (key, resampled), lambda: work(plan if resampled else None, settings.seed, progress)
        )
        titles = {name: name.capitalize() for name in slices}
        outside = slicing.empty
        # This signal also compares pages that have no true item.
        if audit.signal.not_compared_pages:
            titles["annotated"], outside = "Compared", slicing.clusters < 0
        full = Estimate(slices["full"].score) if outside.any() else annotated
        share = scoring.unseen_share
        mixture = None if share is None else slicing.mixture(share)
        taus = [outcome.tau for outcome in audit.sweep_with_tau]
        return ModelScores(
            name=source.name,
            baseline=source.baseline,
            slices=slices,
            gap=gap,
            inflation=inflation,
            shared_class_gap=shared,
            balanced_gap=balanced,
            empty_pages=model.score_empty_pages(slicing.empty),
            by_exposure={k: model.slice_score(v, cap) for k, v in slicing.by_exposure.items()},
            sweep=self.gaps(source.task, model, settings, taus, cap, progress),
            intervals_pending=bool(plan and plan.unit and not resampled),
            expected=None if mixture is None else model.weighted_score(mixture, cap),
            warnings=tuple(model.warnings(cap, scoring.scorer)),
            scored=model,
            intervals={"full": full, "annotated": annotated, "overlap": overlap, "novel": novel},
            source=source,
            slice_titles=titles,
        )


def estimate_differences(
    model: ScoredModel,
    slicing: Slicing,
    balance: Floats | None,
    cap: int,
    plan: Resampling | None,
    seed: int,
    progress: Progress,
) -> list[Estimate]:
    """Estimate seven figures, with intervals if `plan` has a unit to resample.

    They are the gap, the inflation, the gap over shared classes, that gap under the page weights
    `balance`, and then the scores of the annotated, the overlap and the novel pages.
    """

    def score(by_class: Floats) -> float:
        total = model.score_from(by_class)
        return math.nan if total is None else total

    def shared_gap(overlap: Floats, novel: Floats) -> float:
        both = model.classes_present(overlap) & model.classes_present(novel)
        return score(overlap[both]) - score(novel[both])

    on_overlap, on_novel, on_both = (
        model.statistics_on(pages, cap)
        for pages in (slicing.overlap, slicing.novel, slicing.overlap | slicing.novel)
    )

    def by_slice(weights: Floats) -> list[Floats]:
        return [on_overlap(weights), on_novel(weights)]

    def statistics(weights: Floats) -> list[float]:
        plain = by_slice(weights)
        overlap, novel = map(score, plain)
        annotated = score(on_both(weights))
        balanced = math.nan if balance is None else shared_gap(*by_slice(weights * balance))
        shared = shared_gap(*plain)
        return [overlap - novel, annotated - novel, shared, balanced, annotated, overlap, novel]

    values = statistics(np.ones(len(slicing.truth)))
    widths = [math.nan] * len(values)
    if plan and plan.unit:
        widths = margins(plan, statistics, seed, progress).tolist()
    floors = [-1.0] * 4 + [0.0] * 3
    return list(map(_estimate, values, widths, floors))


def _estimate(value: float, margin: float, floor: float) -> Estimate:
    if math.isnan(value) or math.isnan(margin):
        return Estimate(None if math.isnan(value) else value)
    return Estimate(value, max(value - margin, floor), min(value + margin, 1.0))


def slice_warnings(task: Task, slicing: Slicing, plan: Resampling | None) -> list[str]:
    """Say what a reader should know about the slices before trusting a gap or its interval."""
    if plan is None:
        return []
    warnings, names = [], slicing.truth.class_names
    overlap, novel = (
        slicing.truth.class_counts(pages.astype(np.float64))
        for pages in (slicing.overlap, slicing.novel)
    )
    if len(lone := np.flatnonzero((overlap > 0) != (novel > 0))):
        where = (f"{names[i]} is only in {'overlap' if overlap[i] else 'novel'}" for i in lone)
        warnings.append(
            f"The slices do not hold the same classes ({listed(where, len(lone))}), so their "
            f"{task.metric}s average different things. Read the gap over shared classes."
        )
    fewest = np.minimum(overlap, novel)
    rare = np.flatnonzero((fewest > 0) & (fewest < _FEW_ITEMS))
    if task.classes_count_equally and len(rare):
        warnings.append(
            f"{listed((names[index] for index in rare), len(rare))}: under {_FEW_ITEMS} "
            f"{task.items} in a slice, yet {task.metric} counts every class the same. Read the "
            "scores of each class."
        )
    least = min(plan.overlap_units, plan.novel_units)
    if plan.unit == "document":
        warnings.append(
            f"A slice has fewer than {MIN_EFFECTIVE} effective groups of related pages, so the "
            "intervals resample documents instead. Documents that share a template are not "
            "independent, so the intervals may be too narrow."
        )
    elif plan.unit is None:
        warnings.append(
            f"There is no interval: a slice has only {int(least * 10) / 10} effective "
            f"documents, and an interval needs {MIN_EFFECTIVE}."
        )
    return warnings


def _scale_gap(
    models: Sequence[ModelScores], scoring: Scoring
) -> tuple[float | None, tuple[str, ...]]:
    """Return G and the two models that give it: the chosen pair, or the first two trained ones."""
    if scoring.scale_gap is not None:
        return scoring.scale_gap, ()
    trained = [model for model in models if not model.baseline]
    named = {model.name: model for model in trained}
    wanted = (*scoring.scale_pair, "", "")[:2]
    spare = iter([model for model in trained if model.name not in wanted])
    picks = [named.pop(name, None) or next(spare, None) for name in wanted]
    pair = [model for model in picks if model]
    scores = [score for model in pair if (score := model.slices["full"].score) is not None]
    if len(scores) < 2:
        return None, ()
    return abs(scores[0] - scores[1]), tuple(model.name for model in pair)
