"""Score each template alone, with an interval, and find those on which a new model is worse.

A template often has one or two test documents, which is too few to resample. So the spread of the
documents' scores is estimated from all templates together, and each template's own adds to that.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core.leakage.groups import whole_documents
from templateleak_core.scoring.task import ScoredModel, Truth

SIGNIFICANCE = 0.05
"""The chance of a false regression on any template, for two models that are equally good."""
_POOLED_DOCUMENTS = 4
"""The spread in all templates together counts as much as so many documents of a template's own."""
_LEAST_SPREAD = 1e-4
_SLOPES = np.geomspace(0.05, 2000, 120)


@dataclass(frozen=True, eq=False)
class ScoredTemplates:
    """The templates that have something to find on their test pages.

    A *sample* is one document's pages of one template. Samples are taken to be independent.
    """

    clusters: Ints
    """Each template's cluster."""
    page_templates: Ints
    """Each page's index in `clusters`, or -1."""
    page_samples: Ints
    sample_templates: Ints
    sample_items: Floats

    @staticmethod
    def of(truth: Truth, labels: Ints) -> "ScoredTemplates":
        """`labels` has the cluster of each of the truth's pages, or -1."""
        clusters = np.unique(labels[(truth.page_counts > 0) & (labels >= 0)])
        templates = np.where(np.isin(labels, clusters), np.searchsorted(clusters, labels), -1)
        codes = templates << 32 | whole_documents(truth.dataset)[truth.pages]
        kept = np.unique(codes[(truth.page_counts > 0) & (templates >= 0)])
        samples = np.where(np.isin(codes, kept), np.searchsorted(kept, codes), -1)
        items = np.bincount(samples + 1, truth.page_counts, len(kept) + 1)[1:]
        return ScoredTemplates(clusters, templates, samples, kept >> 32, items.astype(np.float64))

    @cached_property
    def page_counts(self) -> Ints:
        return np.bincount(self.page_templates + 1, minlength=len(self.clusters) + 1)[1:]

    @cached_property
    def sample_counts(self) -> Ints:
        return np.bincount(self.sample_templates, minlength=len(self.clusters))

    def sums(self, values: Floats) -> Floats:
        """Add up a value for each sample by template."""
        return np.bincount(self.sample_templates, values, len(self.clusters)).astype(np.float64)

    def squared_deviations(self, values: Floats) -> Floats:
        """Add up, by template, the squared distances of the samples' values from their mean."""
        means = self.sums(values) / self.sample_counts
        return self.sums((values - means[self.sample_templates]) ** 2)


@dataclass(frozen=True, eq=False)
class TemplateScores:
    """One model's score on each of `templates.clusters`."""

    templates: ScoredTemplates
    scores: Floats
    sample_scores: Floats

    @staticmethod
    def of(model: ScoredModel, templates: ScoredTemplates, cap: int) -> "TemplateScores":
        groupings = templates.page_templates, templates.page_samples
        return TemplateScores(templates, *(model.group_scores(groups, cap) for groups in groupings))

    @property
    def mean_over_templates(self) -> float | None:
        return float(self.scores.mean()) if len(self.scores) else None

    @property
    def mean_over_pages(self) -> float | None:
        """The mean in which each template counts as often as it has test pages."""
        weights = self.templates.page_counts
        return float(np.average(self.scores, weights=weights)) if len(self.scores) else None

    @cached_property
    def intervals(self) -> tuple[Floats, Floats]:
        """The low and the high ends of the 95% intervals, which are Wilson's."""
        score, widening = self.scores, self._quantiles**2 / self._trials
        middle = (score + widening / 2) / (1 + widening)
        margin = np.sqrt(widening * score * (1 - score) + widening**2 / 4) / (1 + widening)
        return np.clip(middle - margin, 0, score), np.clip(middle + margin, score, 1)

    @cached_property
    def weakest_first(self) -> Ints:
        """Order the templates by the most that each one's true score could plausibly be.

        Each score is first drawn towards the mean, the more so the fewer its documents. So one bad
        page does not outrank a template that is steadily weak. Among many templates some are
        unlucky, so what is plausible also allows for their number.
        """
        from scipy.special import ndtri

        if (mean := self.mean_over_pages) is None:
            return np.zeros(0, np.int64)
        noise = max(mean * (1 - mean), _LEAST_SPREAD) / self._trials
        between = np.average(
            (self.scores - mean) ** 2 - noise, weights=self.templates.sample_counts
        )
        trust = max(between, _LEAST_SPREAD) / (max(between, _LEAST_SPREAD) + noise)
        z = -ndtri(SIGNIFICANCE / 2 / len(self.scores))
        highest = mean + trust * (self.scores - mean) + z * np.sqrt(trust * noise)
        # A template that beats the mean is not weak, however well that is known.
        return np.lexsort((self.scores, highest, self.scores >= mean))

    @cached_property
    def _trials(self) -> Floats:
        """How many right-or-wrong trials would be as informative as each template's documents.

        A document is one trial if it is wholly right or wholly wrong, and more if its items vary
        independently. That shows in the spread of the scores, against the most that they can have.
        """
        templates, counts = self.templates, self.templates.sample_counts
        means = templates.sums(self.sample_scores) / counts
        spread, most = (
            templates.squared_deviations(self.sample_scores),
            counts * means * (1 - means),
        )
        freedom = (counts - 1) * (most > 1e-9)
        shares = spread / most.clip(1e-9) * counts / (counts - 1).clip(1)
        pooled = (shares @ freedom + 1) / (freedom.sum() + 1)
        share = (shares * freedom + _POOLED_DOCUMENTS * pooled) / (freedom + _POOLED_DOCUMENTS)
        effective = templates.sums(templates.sample_items) ** 2 / templates.sums(
            templates.sample_items**2
        )
        return np.asarray(effective / share.clip(_LEAST_SPREAD, 1))

    @property
    def _quantiles(self) -> Floats:
        from scipy.special import stdtrit

        freedom = self.templates.sample_counts - 1
        return np.asarray(stdtrit(freedom + 1 + min(freedom.sum(), 30), 0.975))


def compare_models(old: TemplateScores, new: TemplateScores, amount: float) -> pd.DataFrame:
    """Return each template's `old` and `new` score, its `drop`, `p_value` and `regressed`.

    The p-value allows for the number of templates, by Bonferroni's rule. A template has regressed
    if it drops by more than `amount`, and by more than chance explains.
    """
    templates, drops = old.templates, old.scores - new.scores
    chances = _chance_of_drop(templates, old.sample_scores - new.sample_scores)
    p_values = (chances * len(drops)).clip(max=1)
    regressed = (drops > amount + 1e-9) & (p_values <= SIGNIFICANCE)
    columns = {"old": old.scores, "new": new.scores, "drop": drops, "p_value": p_values}
    return pd.DataFrame(columns | {"regressed": regressed})


def _chance_of_drop(templates: ScoredTemplates, drops: Floats) -> Floats:
    """Return the chance of each template's total drop, if the models are equally good.

    It is the larger of two tests'. The first draws documents from the whole test split, each with
    either sign, so that a few spoilt pages are no surprise where such pages are common. The second
    is a t-test, so that a template whose scores always vary much is no surprise either.
    """
    from scipy.special import stdtr

    if not len(drops):
        return np.zeros(0)
    counts, totals = templates.sample_counts, templates.sums(drops)
    # Chernoff's bound: the chance is at most E[exp(slope · (sum − total))], for any slope.
    exponents = _SLOPES[:, None] * drops
    moments = np.logaddexp.reduce(np.logaddexp(exponents, -exponents), axis=1) - np.log(
        2 * len(drops)
    )
    by_drawing = np.exp(
        (counts[:, None] * moments - totals[:, None] * _SLOPES).min(axis=1).clip(max=0)
    )
    spread, freedom = templates.squared_deviations(drops), counts - 1
    pooled = spread.sum() / max(freedom.sum(), 1)
    variance = (spread + _POOLED_DOCUMENTS * pooled) / (freedom + _POOLED_DOCUMENTS)
    t = totals / np.sqrt(counts * variance.clip(1e-12))
    # Satterthwaite's degrees of freedom, for a variance that is the sum of two estimates.
    own = spread / (spread + _POOLED_DOCUMENTS * pooled).clip(1e-12)
    degrees = 1 / (own**2 / freedom.clip(1) + (1 - own) ** 2 / np.clip(freedom.sum(), 1, 30))
    return np.asarray(np.maximum(by_drawing, stdtr(degrees, -t)))
