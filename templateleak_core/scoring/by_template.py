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
_WHOLE_SIGNIFICANCE = 0.01
"""The same for the split as a whole."""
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
        """Order the templates by the most that each one's true score could plausibly be."""
        # A template that beats the mean is not weak, however well that is known.
        return np.lexsort((self.scores, self._highest, self.scores >= (self.mean_over_pages or 0)))

    @property
    def has_weak_spot(self) -> bool:
        """Whether any template lies below the mean by more than chance explains."""
        return bool((self._highest < (self.mean_over_pages or 0)).any())

    @cached_property
    def _highest(self) -> Floats:
        """The most that each template's true score could plausibly be.

        Each score is first drawn towards the mean, the more so the fewer its documents. So one bad
        page does not outrank a template that is steadily weak. Among many templates some are
        unlucky, so what is plausible also allows for their number.
        """
        from scipy.special import ndtri

        if (mean := self.mean_over_pages) is None:
            return np.zeros(0)
        noise = max(mean * (1 - mean), _LEAST_SPREAD) / self._trials
        between = np.average(
            (self.scores - mean) ** 2 - noise, weights=self.templates.sample_counts
        )
        trust = max(between, _LEAST_SPREAD) / (max(between, _LEAST_SPREAD) + noise)
        z = -ndtri(SIGNIFICANCE / 2 / len(self.scores))
        return np.asarray(mean + trust * (self.scores - mean) + z * np.sqrt(trust * noise))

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
    changes = old.sample_scores - new.sample_scores
    chances = _chance_by_spread(templates, changes)
    # If the whole split has fallen, large drops are common in it, and that excuses none of them.
    if not has_fallen(old, new, amount):
        chances = np.maximum(chances, _chance_by_drawing(templates, changes))
    p_values = (chances * len(drops)).clip(max=1)
    regressed = (drops > amount + 1e-9) & (p_values <= SIGNIFICANCE)
    columns = {"old": old.scores, "new": new.scores, "drop": drops, "p_value": p_values}
    return pd.DataFrame(columns | {"regressed": regressed})


def has_fallen(old: TemplateScores, new: TemplateScores, amount: float) -> bool:
    """Whether the mean over pages drops by more than `amount`, and by more than chance explains.

    Many small templates can all get worse, with too few pages each to show it.
    """
    from scipy.special import stdtr

    changes = old.sample_scores - new.sample_scores
    if len(changes) < 2 or (old.mean_over_pages or 0) - (new.mean_over_pages or 0) <= amount + 1e-9:
        return False
    t = changes.mean() / max(changes.std(ddof=1) / np.sqrt(len(changes)), 1e-12)
    # However alike a few changes are, they could all have one sign by chance.
    chance = max(stdtr(len(changes) - 1, -t), 0.5 ** np.count_nonzero(changes))
    return bool(chance <= _WHOLE_SIGNIFICANCE)


def _chance_by_drawing(templates: ScoredTemplates, drops: Floats) -> Floats:
    """Return the chance of each template's total drop among documents drawn from the whole split.

    Each is drawn with either sign. A few spoilt pages are then no surprise where they are common.
    """
    if not len(drops):
        return np.zeros(0)
    counts, totals = templates.sample_counts, templates.sums(drops)
    # Chernoff's bound: the chance is at most E[exp(slope · (sum − total))], for any slope.
    exponents = _SLOPES[:, None] * drops
    moments = np.logaddexp.reduce(np.logaddexp(exponents, -exponents), axis=1) - np.log(
        2 * len(drops)
    )
    bounds = (counts[:, None] * moments - totals[:, None] * _SLOPES).min(axis=1)
    return np.asarray(np.exp(bounds.clip(max=0)))


def _chance_by_spread(templates: ScoredTemplates, drops: Floats) -> Floats:
    """Return the chance by a t-test, to which a template that always varies is no surprise."""
    from scipy.special import stdtr

    counts, totals = templates.sample_counts, templates.sums(drops)
    spread, freedom = templates.squared_deviations(drops), counts - 1
    # Where no template has two documents, only the spread between all documents is known.
    pooled = (spread.sum() + (drops.var() if len(drops) else 0)) / (freedom.sum() + 1)
    variance = (spread + _POOLED_DOCUMENTS * pooled) / (freedom + _POOLED_DOCUMENTS)
    t = totals / np.sqrt(counts * variance.clip(1e-12))
    # Satterthwaite's degrees of freedom, for a variance that is the sum of two estimates.
    own_share = spread / (spread + _POOLED_DOCUMENTS * pooled).clip(1e-12)
    degrees = 1 / (
        own_share**2 / freedom.clip(1) + (1 - own_share) ** 2 / np.clip(freedom.sum(), 1, 30)
    )
    return np.asarray(stdtr(degrees, -t))
