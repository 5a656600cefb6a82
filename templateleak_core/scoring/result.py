"""The result of an evaluation. The dashboard, the JSON and the summary are views of this object."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.cache import kept_with
from templateleak_core._runtime.messages import InputError, counted, listed
from templateleak_core._runtime.notebook import ShownInNotebook
from templateleak_core.leakage.auditor import Partition
from templateleak_core.leakage.permutation import Verdict, verdict
from templateleak_core.leakage.result import Audit
from templateleak_core.scoring.by_template import (
    ScoredTemplates,
    TemplateScores,
    compare_models,
    has_fallen,
)
from templateleak_core.scoring.confounds import Confounds
from templateleak_core.scoring.intervals import Resampling
from templateleak_core.scoring.settings import Scoring, fraction
from templateleak_core.scoring.sources import Source
from templateleak_core.scoring.task import EmptyPages, ScoredModel, SliceScore, Task, Truth

SCHEMA = 1


@dataclass(frozen=True, eq=False)
class Slicing:
    truth: Truth
    clusters: Ints
    """Each page's cluster, or -1 if the signal did not compare it."""
    overlap: Flags
    novel: Flags
    exposure: Ints
    """How many reference pages share each page's template: 0 if only its document is shared."""

    @staticmethod
    def of(truth: Truth, partition: Partition) -> "Slicing":
        roles, _, clusters, slices = partition
        labelled = truth.dataset.labelled_pages[truth.pages]
        labels = np.where(labelled, clusters.labels[truth.pages], -1)
        if roles is None or slices is None:
            none = np.zeros(len(truth), bool)
            return Slicing(truth, labels, none, none, np.zeros(len(truth), np.int64))
        exposure = np.append(clusters.count(roles.pages(truth.dataset)[0]), 0)[labels]
        overlap, novel = (flags[truth.pages] & labelled for flags in (slices.overlap, slices.novel))
        return Slicing(truth, labels, overlap, novel, exposure)

    @property
    def slices(self) -> dict[str, Flags]:
        wholes = {"full": self.labelled, "annotated": self.clusters >= 0}
        return wholes | {"overlap": self.overlap, "novel": self.novel}

    @property
    def empty(self) -> Flags:
        """The pages with no true box or entity, whether or not the signal compared them."""
        return np.asarray((np.diff(self.truth.offsets) == 0) & self.labelled)

    @property
    def labelled(self) -> Flags:
        """The pages that can be scored. One that nobody has labelled is in no slice."""
        return self.truth.dataset.labelled_pages[self.truth.pages]

    @cached_property
    def templates(self) -> ScoredTemplates:
        return ScoredTemplates.of(self.truth, self.clusters)

    @property
    def by_exposure(self) -> dict[str, Flags]:
        many = self.exposure >= 4
        return {"0": self.novel, "1-3": self.overlap & ~many, "4+": self.overlap & many}

    def mixture(self, unseen_share: float) -> Floats | None:
        """Return page weights that make this share of the compared pages novel, if any can."""
        weights = np.zeros(len(self.truth))
        for pages, share in ((self.novel, unseen_share), (self.overlap, 1 - unseen_share)):
            if share and not pages.any():
                return None
            weights[pages] = share / max(pages.sum(), 1)
        return np.asarray(weights / weights.max())


@dataclass(frozen=True)
class Estimate:
    """A score or a difference, and its 95% interval. Each is None if it cannot be estimated."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class TauGap:
    tau: float
    overlap_pages: int
    overlap: float | None
    novel: float | None
    gap: float | None


@dataclass(frozen=True, eq=False)
class ModelScores:
    name: str
    baseline: bool
    slices: dict[str, SliceScore]
    """By name: full, annotated (the pages that the signal compared), overlap and novel."""
    gap: Estimate
    """The overlap score minus the novel score."""
    inflation: Estimate
    """The annotated score minus the novel score."""
    shared_class_gap: Estimate
    """The gap over only the classes that both slices hold."""
    balanced_gap: Estimate
    """The shared-class gap under `Confounds.weights`, which even out the pages' difficulty."""
    empty_pages: EmptyPages
    by_exposure: dict[str, SliceScore]
    """Scores by how many training pages share the template: 0, 1-3 and 4+."""
    sweep: tuple[TauGap, ...] = field(repr=False)
    intervals_pending: bool
    """Whether intervals are possible, but have not been worked out yet."""
    expected: float | None
    """The score to expect if `Scoring.unseen_share` of the pages had a new template."""
    warnings: tuple[str, ...]
    scored: ScoredModel = field(repr=False)
    intervals: dict[str, Estimate] = field(repr=False)
    """Each slice's score and interval. Full has no interval if a page is in neither slice."""
    source: Source = field(repr=False)
    slice_titles: dict[str, str] = field(repr=False)
    """What each slice is called in tables."""


@dataclass(frozen=True, eq=False)
class Evaluation(ShownInNotebook):
    """What `evaluate` returns: each model's score on each slice, and the audit that cut them."""

    audit: Audit = field(repr=False)
    scoring: Scoring
    models: tuple[ModelScores, ...]
    scale_gap: float | None
    """The paper's G: as given, or else the difference between the full scores of `scale_pair`."""
    scale_pair: tuple[str, ...]
    slicing: Slicing = field(repr=False)
    resampling: Resampling | None
    confounds: Confounds
    warnings: tuple[str, ...]
    """Warnings about the audit and the slices. Each model has warnings too."""

    @property
    def task(self) -> Task:
        return self.models[0].source.task

    @property
    def lead(self) -> ModelScores:
        """The model that the verdict is about: as in the paper, the better of the two sizes."""
        pair = [model for model in self.models if model.name in self.scale_pair]
        trained = [model for model in self.models if not model.baseline]
        return max(pair or trained or self.models, key=lambda m: m.slices["full"].score or 0)

    @property
    def intervals_pending(self) -> bool:
        return any(model.intervals_pending for model in self.models)

    @property
    def verdict(self) -> Verdict | None:
        return self.verdict_at(self.audit.settings.tau)

    def verdict_at(self, tau: float, model: ModelScores | None = None) -> Verdict | None:
        """Return the verdict on a model, by default `lead`, at the audit's τ or a swept one."""
        test = next(o.permutation for o in self.audit.sweep_with_tau if o.tau == tau)
        gap = next((row.gap for row in (model or self.lead).sweep if row.tau == tau), None)
        return verdict(test, gap, self.scale_gap) if test else None

    def ranking(self, slice_name: str) -> list[str] | None:
        """Name the models from best to worst; None if the slice has no score. Ties keep order."""
        if self.models[0].slices[slice_name].score is None:
            return None
        ordered = sorted(
            self.models,
            key=lambda m: [-(m.slices[name].score or 0) for name in (slice_name, "full", "novel")],
        )
        return [model.name for model in ordered]

    @property
    def ranking_changes(self) -> bool | None:
        novel = self.ranking("novel")
        return None if novel is None else novel != self.ranking("full")

    def table(self) -> pd.DataFrame:
        """Return the paper's Table 1: a row for each model and slice, with scores from 0 to 1."""
        return pd.DataFrame(
            {"model": model.name, "slice": name, "pages": part.pages} | part.row()
            for model in self.models
            for name, part in model.slices.items()
        )

    def template_scores(self, model: ModelScores) -> TemplateScores:
        templates, cap = self.slicing.templates, self.scoring.max_dets
        key = model.source.version, model.source.choices, cap
        return kept_with(templates, key, lambda: TemplateScores.of(model.scored, templates, cap))

    def by_template(self, model: str | None = None) -> pd.DataFrame:
        """Return a model's score on each template, the most surely weak first.

        Parameters
        ----------
        model : str, optional
            The model's name. The default is the one that the verdict is about.

        Returns
        -------
        pandas.DataFrame
            A row for each template that has something to find: `template`, `cluster`, `family`,
            `test_pages`, `train_pages`, `score`, and its 95% interval from `low` to `high`.

        Examples
        --------
        >>> from templateleak_core import evaluate, load
        >>> scores = evaluate(load("invoices"), "results.json")
        >>> scores.by_template()["score"].tolist()
        [0.0, 0.0, 1.0, 1.0]
        """
        found = self.template_scores(self.lead if model is None else self.named(model))
        low, high = found.intervals
        table = self._template_columns().assign(score=found.scores, low=low, high=high)
        return table.iloc[found.weakest_first].reset_index(drop=True)

    def compare(
        self, old: str | None = None, new: str | None = None, *, amount: float = 0.0
    ) -> pd.DataFrame:
        """Compare two models template by template, with the surest drop first.

        Parameters
        ----------
        old : str, optional
            A model's name. The default is the first that is not the lookup baseline.
        new : str, optional
            The other model's name. The default is the next.
        amount : float, default 0.0
            The drop, from 0 to 1, that a template is allowed.

        Returns
        -------
        pandas.DataFrame
            The rows of `by_template`, with `old`, `new`, `drop`, a `p_value` that allows for the
            number of templates, and `regressed`: the drop is above `amount` and beyond chance.

        Examples
        --------
        >>> from templateleak_core import evaluate, load
        >>> scores = evaluate(load("invoices"), {"old": "results.json", "new": "results.json"})
        >>> scores.compare()["regressed"].tolist()
        [False, False, False, False]
        """
        spare = (name for name in self.trained_models if name not in (old, new))
        names = [next(spare, None) if name is None else name for name in (old, new)]
        if None in names:
            raise InputError("A comparison needs two models, the old one first.")
        first, second = (self.template_scores(self.named(str(name))) for name in names)
        table = self._template_columns().join(
            compare_models(first, second, fraction("amount", amount))
        )
        order = np.lexsort(
            (-table["drop"] * table["test_pages"] ** 0.5, table["p_value"], ~table["regressed"])
        )
        return table.iloc[order].reset_index(drop=True)

    @property
    def trained_models(self) -> list[str]:
        return [model.name for model in self.models if not model.baseline]

    def regressions(self) -> pd.DataFrame | None:
        """Return the templates that regressed from the first model to a second, if there is one."""
        if len(self.trained_models) < 2:
            return None
        table = self.compare(amount=self.scoring.allowed_drop)
        return table[table.pop("regressed")]

    def has_fallen(self, old: str, new: str, amount: float) -> bool:
        """Whether the split as a whole has regressed from one named model to another."""
        first, second = (self.template_scores(self.named(name)) for name in (old, new))
        return has_fallen(first, second, amount)

    @property
    def regressed(self) -> bool | None:
        """Whether the second model has regressed on any template, or on the split as a whole."""
        if (table := self.regressions()) is None:
            return None
        old, new = self.trained_models[:2]
        return len(table) > 0 or self.has_fallen(old, new, self.scoring.allowed_drop)

    def named(self, name: str) -> ModelScores:
        if model := next((model for model in self.models if model.name == name), None):
            return model
        raise InputError(
            f"There is no model named {name}. There are {listed(m.name for m in self.models)}."
        )

    def _template_columns(self) -> pd.DataFrame:
        audit, templates = self.audit, self.slicing.templates
        columns = {
            "template": audit.templates.names().array.take(templates.clusters),
            "cluster": templates.clusters,
            "family": audit.templates.families[templates.clusters],
            "test_pages": templates.page_counts,
            "train_pages": audit.reference_counts[templates.clusters],
        }
        return pd.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values, as `--json` prints them."""
        regressions = self.regressions()
        audit, plan = self.audit.to_dict(), self.resampling
        model_warnings = [f"{m.name}: {warning}" for m in self.models for warning in m.warnings]
        return {
            "schema": SCHEMA,
            "metric": self.task.key,
            "models": [self._model_dict(model) for model in self.models],
            "regressions": None if regressions is None else regressions.to_dict("records"),
            "regressed": self.regressed,
            "scale_gap": self.scale_gap,
            "verdict": self.verdict,
            "verdict_model": self.lead.name,
            "ranking": {
                "full": self.ranking("full"),
                "novel": self.ranking("novel"),
                "changes": self.ranking_changes,
            },
            "resampling": plan
            and {
                "unit": plan.unit,
                "effective_overlap": plan.overlap_units,
                "effective_novel": plan.novel_units,
            },
            "confounds": [asdict(confound) for confound in self.confounds.measures],
            "settings": {
                **audit["settings"],
                "target": self.slicing.truth.split,
                "max_dets": self.scoring.max_dets,
                "scorer": self.scoring.scorer,
                "unseen_share": self.scoring.unseen_share,
                "allowed_drop": self.scoring.allowed_drop,
            },
            **{k: audit[k] for k in ("overlap", "not_compared", "permutation", "corrections")},
            "warnings": [*self.warnings, *model_warnings],
        }

    def _model_dict(self, model: ModelScores) -> dict[str, Any]:
        differences = ("gap", "inflation", "shared_class_gap", "balanced_gap")
        return {
            "name": model.name,
            "slices": {
                name: asdict(part)
                | {"low": model.intervals[name].low, "high": model.intervals[name].high}
                for name, part in model.slices.items()
            },
            **{key: asdict(getattr(model, key)) for key in differences},
            "verdict": self.verdict_at(self.audit.settings.tau, model),
            "empty_pages": asdict(model.empty_pages),
            "by_exposure": {name: asdict(part) for name, part in model.by_exposure.items()},
            "by_template": self.by_template(model.name).to_dict("records"),
            "mean_over_templates": self.template_scores(model).mean_over_templates,
            "mean_over_pages": self.template_scores(model).mean_over_pages,
            "sweep": [asdict(row) for row in model.sweep],
            "expected": model.expected,
            "mapping": model.scored.predictions.to_dict(model.scored.truth.class_names),
            "warnings": list(model.warnings),
        }


def anonymous(result: Evaluation) -> Evaluation:
    """For a private report: rename the models, and drop the warnings that name pages."""
    names = {
        model.name: "Lookup baseline" if model.baseline else f"Model {number}"
        for number, model in enumerate(result.models, 1)
    }
    return replace(
        result,
        models=tuple(_renamed(model, names[model.name]) for model in result.models),
        scale_pair=tuple(names[name] for name in result.scale_pair),
    )


def _renamed(model: ModelScores, name: str) -> ModelScores:
    hidden = model.scored.predictions.warnings
    warnings = tuple(warning for warning in model.warnings if warning not in hidden)
    note = f"{counted(len(hidden), 'warning')} about its predictions, left out for privacy."
    return replace(model, name=name, warnings=(note, *warnings) if hidden else warnings)
