"""Score models on an audit's slices, matching each model's predictions only once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.result import Audit
from templateleak_core.auditing.roles import scored_split
from templateleak_core.matching.linkage import TooLarge
from templateleak_core.metric import Metric
from templateleak_core.predictions.entity_mapping import map_extractions
from templateleak_core.predictions.mapping import Choices, map_predictions
from templateleak_core.predictions.raw import Raw, RawExtractions, RawPredictions, RawTitles
from templateleak_core.predictions.source import Source
from templateleak_core.predictions.truth import BoxTruth, EntityTruth, Truth, truth_of
from templateleak_core.progress import Progress, silent
from templateleak_core.scoring import cautions
from templateleak_core.scoring.boxes import ScoredBoxes
from templateleak_core.scoring.confounds import Confounds, compare_slices
from templateleak_core.scoring.differences import estimate_differences
from templateleak_core.scoring.entities import ScoredEntities
from templateleak_core.scoring.model import ScoredModel
from templateleak_core.scoring.resampling import Resampling, plan_resampling
from templateleak_core.scoring.result import Estimate, Evaluation, ModelScores, TauGap
from templateleak_core.scoring.slicing import Slicing
from templateleak_core.settings import Scoring, Settings
from templateleak_core.workspace.memory import Memory


class Evaluator:
    """Evaluates on one data set under changing settings. Threads may share it."""

    def __init__(self, auditor: Auditor) -> None:
        self.auditor = auditor
        self._truths: Memory[Truth] = Memory(2)
        self._slicings: Memory[Slicing] = Memory(64)
        self._models: Memory[ScoredModel] = Memory(16)
        self._estimates: Memory[list[Estimate]] = Memory(256)

    def truth(self, settings: Settings, metric: Metric) -> Truth:
        dataset = self.auditor.dataset
        split = scored_split(dataset, settings.reference, settings.target)
        return self._truths.get((split, metric), lambda: truth_of(dataset, split, metric))

    def model(self, source: Source, settings: Settings, progress: Progress) -> ScoredModel:
        truth = self.truth(settings, source.metric)

        def work() -> ScoredModel:
            raw = source.read(progress)
            progress(f"Matching predictions to true {source.metric.items}", 0.0)
            return score_raw(raw, truth, source.choices)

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
        """With `intervals=False`, only those that have been worked out before are given.

        The sources share one metric.
        """
        audit = self.auditor.audit(settings, progress)
        slicing = self._slicing(settings, sources[0].metric, progress)
        truth, plan = slicing.truth, None
        if all(truth.page_counts[pages].any() for pages in (slicing.overlap, slicing.novel)):
            dataset = truth.dataset
            identities = dataset.document_table["identity"].to_numpy(np.int64)
            documents = identities[dataset.page_documents[truth.pages]]
            plan = plan_resampling(
                documents, slicing.clusters, truth.page_counts, slicing.overlap, slicing.novel
            )
        confounds = compare_slices(truth, slicing.overlap, slicing.novel)
        models = tuple(
            self._scores(source, audit, scoring, confounds, plan, progress, intervals)
            for source in sources
        )
        scale_gap, pair = _scale_gap(models, scoring)
        warnings = (*audit.warnings, *cautions.slice_warnings(slicing, plan))
        return Evaluation(
            audit, scoring, models, scale_gap, pair, slicing, plan, confounds, warnings
        )

    def gaps(
        self,
        model: ScoredModel,
        settings: Settings,
        taus: Sequence[float],
        cap: int,
        progress: Progress,
    ) -> tuple[TauGap, ...]:
        rows = []
        for tau in taus:
            try:
                at_tau = replace(settings, tau=tau, sweep=(min(taus),))
                slicing = self._slicing(at_tau, model.truth.metric, progress)
            except TooLarge:
                continue
            overlap, novel = (model.score(pages, cap) for pages in (slicing.overlap, slicing.novel))
            gap = None if overlap is None or novel is None else overlap - novel
            rows.append(TauGap(tau, int(slicing.overlap.sum()), overlap, novel, gap))
        return tuple(rows)

    def _slicing(self, settings: Settings, metric: Metric, progress: Progress) -> Slicing:
        return self._slicings.get(
            (replace(settings, sweep=(), permutations=1, seed=0), metric),
            lambda: Slicing.of(
                self.truth(settings, metric), self.auditor.partition(settings, progress)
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
        slicing = self._slicing(settings, source.metric, progress)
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
        if audit.signal.missed:  # Such a signal compares pages that have nothing to find, too.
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
            empty_pages=model.on_empty(slicing.empty),
            by_exposure={k: model.slice_score(v, cap) for k, v in slicing.by_exposure.items()},
            sweep=self.gaps(model, settings, taus, cap, progress),
            intervals_pending=bool(plan and plan.unit and not resampled),
            expected=None if mixture is None else model.total(model.tally(mixture, cap)),
            warnings=tuple(model.warnings(cap, scoring.scorer)),
            scored=model,
            intervals={"full": full, "annotated": annotated, "overlap": overlap, "novel": novel},
            source=source,
            slice_titles=titles,
        )


def score_raw(raw: Raw, truth: Truth, choices: Choices) -> ScoredModel:
    if isinstance(raw, RawExtractions | RawTitles) and isinstance(truth, EntityTruth):
        return ScoredEntities(truth, map_extractions(raw, truth, choices))
    assert isinstance(raw, RawPredictions) and isinstance(truth, BoxTruth)
    return ScoredBoxes(truth, map_predictions(raw, truth, choices))


def _scale_gap(
    models: Sequence[ModelScores], scoring: Scoring
) -> tuple[float | None, tuple[str, ...]]:
    """G, and the two models that gave it: the chosen pair, or else the first two trained ones."""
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
