"""The result of an audit. The dashboard, the JSON and the summary are views of this one object."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Floats, Ints
from templateleak_core._runtime.messages import printable, silent
from templateleak_core._runtime.notebook import ShownInNotebook
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.groups import Leak, find_leaks, same_source_labels
from templateleak_core.leakage.not_compared import NotCompared
from templateleak_core.leakage.permutation import Permutation, Verdict, verdict
from templateleak_core.leakage.roles import SplitRoles
from templateleak_core.leakage.settings import Settings
from templateleak_core.leakage.slices import Overlap, Slices, split_overlaps
from templateleak_core.leakage.templates.named import NamedTemplates
from templateleak_core.similarity.clusters import Clusters, build_clusters, cut_forest
from templateleak_core.similarity.matching.forest import merge_labels
from templateleak_core.similarity.matching.matches import Matches
from templateleak_core.similarity.settings import Correction, Grouping
from templateleak_core.similarity.signals.base import Signal
from templateleak_core.similarity.signals.registry import signal_named

SCHEMA = 1
_SLICES = ["overlap", "novel", "empty", "not_compared"]


@dataclass(frozen=True)
class Outcome:
    """The figures at one τ. Overlap and permutation are None where there is nothing to test."""

    tau: float
    overlap: Overlap | None
    permutation: Permutation | None
    cluster_count: int
    largest_cluster: int
    largest_share: float | None
    """The largest cluster's share of all compared pages."""

    @property
    def verdict(self) -> Verdict | None:
        return verdict(self.permutation) if self.permutation else None

    def to_dict(self) -> dict[str, Any]:
        keys = ("null_mean", "null_std", "z", "p_value", "skipped")
        test = self.permutation
        return {
            "overlap": asdict(self.overlap) if self.overlap else None,
            "permutation": {key: getattr(test, key) for key in keys} if test else None,
            "verdict": self.verdict,
            "clusters": {
                "count": self.cluster_count,
                "largest": self.largest_cluster,
                "largest_share": self.largest_share,
            },
        }


@dataclass(frozen=True)
class PaperMethod:
    """The overlap by the paper's signal for the data set, at its defaults, for comparison only."""

    grouping: Grouping
    tau: float
    overlap: Overlap | None

    @property
    def signal(self) -> str:
        return self.grouping.signal

    def to_dict(self) -> dict[str, Any]:
        used = {key: getattr(self.grouping, key) for key in ("signal", "bins", "field")}
        return used | {"tau": self.tau, "overlap": asdict(self.overlap) if self.overlap else None}


@dataclass(frozen=True, eq=False)
class Audit(ShownInNotebook):
    """What `audit` returns: the figures at τ and across the sweep, with the evidence for them."""

    dataset: Dataset
    settings: Settings
    roles: SplitRoles | None
    outcome: Outcome
    sweep: tuple[Outcome, ...] = field(repr=False)
    notices: tuple[str, ...]
    """Warnings about the splits, the sweep, the saved corrections and unreadable files."""
    not_compared: NotCompared
    left_out: tuple[str, ...]
    """Sentences about the evidence that the signal did without, such as pictures not read."""
    paper: PaperMethod | None
    """None unless the signal is the default, and a paper has a method for such pages."""
    chaining: str | None
    matches: Matches = field(repr=False)
    clusters: Clusters = field(repr=False)
    slices: Slices | None = field(repr=False)
    cached: bool = field(repr=False)
    """Whether further work on this audit may use the workspace's cache."""

    @property
    def overlap(self) -> Overlap | None:
        return self.outcome.overlap

    @property
    def permutation(self) -> Permutation | None:
        return self.outcome.permutation

    @property
    def verdict(self) -> Verdict | None:
        """The paper's verdict. `refuted` means no more overlap than chance, not no overlap."""
        return self.outcome.verdict

    @property
    def warnings(self) -> tuple[str, ...]:
        """All of the audit's warnings. Warnings from loading are in `dataset.warnings`."""
        return tuple(filter(None, (*self.omissions, *self.notices, self.chaining)))

    @cached_property
    def omissions(self) -> tuple[str, ...]:
        """The warnings about what was not looked at, which belong beside every figure."""
        return tuple(filter(None, (self.not_compared.warning(), *self.left_out)))

    @property
    def highest_fraction(self) -> float | None:
        """The overlap fraction at worst, given the pages that could not be compared."""
        return self.not_compared.highest_fraction(self.overlap)

    @property
    def sweep_with_tau(self) -> list[Outcome]:
        """The sweep and the chosen τ together, by rising τ."""
        outcomes = {outcome.tau: outcome for outcome in (*self.sweep, self.outcome)}
        return [outcomes[tau] for tau in sorted(outcomes)]

    @cached_property
    def leaks(self) -> dict[str, Leak]:
        """The leak of each kind, such as `same_file`. Empty if there are not two splits."""
        return find_leaks(self.dataset, self.roles, self.clusters) if self.roles else {}

    @cached_property
    def split_pairs(self) -> pd.DataFrame:
        return split_overlaps(self.dataset, self.clusters, self.signal.counts_shared_documents)

    @cached_property
    def reference_counts(self) -> Ints:
        """The number of reference pages in each cluster."""
        if self.roles is None:
            return np.zeros(len(self.clusters), np.int64)
        return self.clusters.count(self.roles.pages(self.dataset)[0])

    @cached_property
    def shared_clusters(self) -> Flags:
        """Whether each cluster holds both a reference page and a target page."""
        if self.roles is None:
            return np.zeros(len(self.clusters), bool)
        trained, tested = map(self.clusters.count, self.roles.pages(self.dataset))
        return np.asarray((trained > 0) & (tested > 0))

    @property
    def signal(self) -> Signal:
        return signal_named(self.settings.grouping.signal)

    @cached_property
    def templates(self) -> NamedTemplates:
        """The name, the note and the family of each cluster."""
        split_off = tuple(self.settings.corrections.split_off)
        return NamedTemplates(
            self.dataset, self.signal, self.matches, self.clusters, split_off, self.cached
        )

    @cached_property
    def family_overlap(self) -> Flags:
        """Flag the overlap pages, and the novel pages whose family holds a reference page."""
        if self.roles is None or self.slices is None:
            return np.zeros(len(self.dataset), bool)
        families = self.templates.page_families
        trained = np.isin(families, families[self.roles.pages(self.dataset)[0]])
        return np.asarray(self.slices.overlap | (self.slices.novel & trained))

    @property
    def field_values(self) -> pd.Series | None:
        """Each page's value in the field that was compared, if there is one."""
        return self.dataset.fields.get(self.settings.grouping.field or "")

    @cached_property
    def units(self) -> Flags:
        """A mask of one page per unit that the signal compares, which is a page or a document."""
        leading = self.signal.unit_first_pages(self.dataset)
        return np.asarray(leading == np.arange(len(leading)))

    @cached_property
    def unit_counts(self) -> Ints:
        """The number of units (pages or documents) in each cluster."""
        return self.clusters.count(self.units)

    def grouping_text(self, *, with_tau: bool = True) -> str:
        """Describe the settings that make the clusters, leaving out any that the signal ignores."""
        grouping, signal = self.settings.grouping, self.signal
        method = grouping.method + ("" if grouping.verify else " (unverified)")
        parts = [
            f"Signal {grouping.signal}" + (f" on {grouping.field}" if grouping.field else ""),
            f"τ = {self.settings.tau:g}" if with_tau else "",
            f"B = {grouping.bins}" if signal.has_bins else "",
            f"method {method}" if signal.has_minhash else "",
            f"{grouping.linkage} linkage" if grouping.linkage != "single" else "",
        ]
        return ", ".join(filter(None, parts))

    def nearest_reference(self) -> tuple[Ints, Floats]:
        """Return each page's most similar reference page and their similarity, or -1 and NaN."""
        if self.roles is None:
            return np.full(len(self.dataset), -1), np.full(len(self.dataset), np.nan)
        split = self.dataset.splits.index(self.roles.reference)
        return self.matches.nearest[:, split], self.matches.nearest_similarity[:, split]

    def pages(self) -> pd.DataFrame:
        """Return a row for every page of every split, as `--pages` writes it."""
        return self.page_rows(np.arange(len(self.dataset)))

    def groups(self) -> Ints:
        """Return a number for every page, shared by pages of one document, template or picture.

        Pass it as `groups` to scikit-learn's group splitters.
        """
        links = cut_forest(self.matches, self.settings.tau)[0]
        clusters = build_clusters(links, self.clusters.labels >= 0, self.settings.corrections)
        return merge_labels(
            [clusters.labels, *same_source_labels(self.dataset, self.cached, silent)]
        )

    def page_rows(self, pages: Ints) -> pd.DataFrame:
        """Return the rows of `pages()` for these pages only."""
        dataset = self.dataset
        names, labels = dataset.page_table["name"].array, self.clusters.labels[pages]
        nearest, similarity = (values[pages] for values in self.nearest_reference())
        slices = np.full(len(pages), -1)
        if self.roles:
            in_target = self.roles.pages(dataset)[1][pages]
            slices[in_target] = 2
            slices[in_target & self.not_compared.pages[pages]] = 3
        if self.slices:
            slices[self.slices.overlap[pages]], slices[self.slices.novel[pages]] = 0, 1
        columns = {
            **dataset.page_columns(pages),
            "cluster": pd.arrays.IntegerArray(labels, labels < 0),
            "slice": pd.array(_SLICES, "str").take(slices, allow_fill=True),
            "boxes": dataset.box_counts[pages],
            "nearest_train_page": names.take(nearest, allow_fill=True),
            "similarity": similarity,
        }
        table = pd.DataFrame(columns, index=pages)
        if self.settings.corrections.entries:
            table["correction"] = self.correction_notes()
        table["template"] = self.templates.names().array.take(labels, allow_fill=True)
        table["family"] = pd.arrays.IntegerArray(self.templates.page_families[pages], labels < 0)
        return table

    def correction_notes(self) -> pd.Series:
        """Say what was done to each corrected page, indexed by page."""
        notes = dict.fromkeys(self.settings.corrections.split_off, "split off")
        for page, other in np.vstack([self.clusters.merged, self.clusters.merged[:, ::-1]]):
            earlier = f"{notes[page]}; " if page in notes else ""
            notes[page] = f"{earlier}merged with {self.dataset.page_name(other)}"
        return pd.Series(notes, dtype="str")

    @property
    def corrections(self) -> list[dict[str, Any]]:
        """The corrections that these figures include, as the JSON lists them."""
        return [
            {
                "kind": "split_off" if entry.other is None else "merge",
                "pages": [self.dataset.page_name(page) for page in entry.pages],
                "reviewer": entry.reviewer,
                "time": entry.made,
                "applied": self.applies(entry),
            }
            for entry in self.settings.corrections.entries
        ]

    def applies(self, correction: Correction) -> bool:
        """Return whether a correction's pages were compared, and no later one has ended it."""
        in_force = correction.other is None or correction in self.settings.corrections.merges
        return in_force and bool((self.clusters.labels[list(correction.pages)] >= 0).all())

    def to_dict(self) -> dict[str, Any]:
        """Return the audit as plain JSON values, as `--json` prints it."""
        dataset, settings, findings = self.dataset, self.settings, self.dataset.findings
        annotated = int((dataset.box_counts > 0).sum())
        shared = dataset.shared_documents.groupby("identity")
        return {
            "schema": SCHEMA,
            "dataset": {
                "format": dataset.format,
                "warnings": list(dataset.warnings),
                "splits": dataset.summary().to_dict("index"),
                "classes": dataset.class_counts.sum(axis=1).to_dict(),
                "fields": list(dataset.fields.columns),
                "pages": {
                    "loaded": len(dataset),
                    "empty": len(dataset) - annotated,
                    "repaired": findings.repaired_pages,
                    "rejected": findings.rejected_pages,
                },
                "boxes": {
                    "loaded": len(dataset.boxes.classes),
                    "repaired": findings.repaired_boxes,
                    "rejected": findings.rejected_boxes,
                },
                "rejected_files": findings.rejected_files,
                "formats": [part.format for part in dataset.parts],
                "files": {
                    "total": findings.file_count,
                    "read": findings.file_count - len(findings.left_out),
                    "left_out": dataset.left_out().to_dict("records"),
                    "missing": [
                        printable(f) for f in findings.unread if f not in findings.left_out
                    ],
                    "encodings": {printable(f): name for f, name in findings.encodings.items()},
                },
                "splits_from": findings.split_source,
                "documents_from": findings.document_source,
                "shared_documents": [
                    {"document": parts["name"].iloc[0], "splits": list(parts["split"].unique())}
                    for _, parts in shared
                ],
            },
            "settings": {
                **asdict(settings.grouping),
                "tau": settings.tau,
                "permutations": settings.permutations,
                "seed": settings.seed,
                "reference": self.roles.reference if self.roles else None,
                "target": self.roles.target if self.roles else None,
            },
            **self.outcome.to_dict(),
            "not_compared": self.not_compared.to_dict(self.overlap),
            "paper_method": self.paper.to_dict() if self.paper else None,
            "leaks": {
                kind: {
                    "pages": leak.pages,
                    "examples": [list(map(dataset.page_name, pair)) for pair in leak.examples],
                }
                for kind, leak in self.leaks.items()
            },
            "split_pairs": self.split_pairs.to_dict("records"),
            "sweep": [{"tau": outcome.tau, **outcome.to_dict()} for outcome in self.sweep],
            "corrections": self.corrections,
            "warnings": list(self.warnings),
        }
