"""Group a batch's new pages into templates, name those, and find the editions of known ones."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from templateleak_core._runtime.arrays import Flags, Ints
from templateleak_core._runtime.messages import Progress
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.words.table import WordTable
from templateleak_core.leakage.auditor import Partition
from templateleak_core.leakage.indexing.disguise import Disguise
from templateleak_core.leakage.indexing.file import IndexFile
from templateleak_core.leakage.indexing.profiles import to_profile, to_record
from templateleak_core.leakage.indexing.records import Header, TemplateRecord
from templateleak_core.leakage.templates.describing import Profile, describe_clusters, layout_names
from templateleak_core.leakage.templates.families import find_families, near_matches
from templateleak_core.leakage.templates.naming import told_apart
from templateleak_core.similarity.clusters import Clusters
from templateleak_core.similarity.matching.pairs import Pairs
from templateleak_core.similarity.signals.registry import signal_named


@dataclass(frozen=True, eq=False)
class NewTemplates:
    """Every list is indexed by the clusters of the batch's new pages."""

    clusters: Clusters
    names: list[str]
    families: list[int]
    edition_of: list[int]
    """The known template of which each is an edition, or -1 for a stranger."""
    records: list[TemplateRecord]


def find_new_templates(
    file: IndexFile,
    header: Header,
    batch: Dataset,
    words: WordTable,
    partition: Partition,
    templates: Ints,
    is_new: Flags,
    progress: Progress,
) -> NewTemplates:
    """`partition` has stored pages, then the batch's. `templates` has the known ones, or -1."""
    start, labels = len(templates) - len(batch), np.full(len(batch), -1)
    labels[is_new] = pd.factorize(partition.clusters.labels[start:][is_new])[0]
    clusters = _clusters(labels)
    if not len(clusters):
        return NewTemplates(clusters, [], [], [], [])
    profiles = describe_clusters(batch, words, clusters, progress)
    records = [to_record(profiles.get(cluster)) for cluster in range(len(clusters))]

    # In what follows, the new templates are numbered first, and then the known ones that are near.
    near = np.unique(templates[templates >= 0])
    joint = np.where(templates >= 0, len(clusters) + np.searchsorted(near, templates), -1)
    joint[start:][is_new] = labels[is_new]
    compared = {}
    if profiles:
        stored = file.read(TemplateRecord, near.tolist())
        both = [*map(Disguise(header.salt).template, records), *stored]
        compared = {number: to_profile(record) for number, record in enumerate(both)}
        for number, profile in profiles.items():
            compared[number] = replace(compared[number], documents=profile.documents)
    pairs = near_matches(partition.matches, signal_named(header.grouping.signal))
    groups = find_families(_clusters(joint), compared, pairs).tolist()
    # Of several known templates in one group, the oldest is written last, and so stays.
    relatives = dict(zip(groups[len(clusters) :][::-1], near[::-1].tolist(), strict=True))
    edition_of = [relatives.get(group, -1) for group in groups[: len(clusters)]]
    numbers, fresh = count(max(header.families) + 1), dict[int, int]()
    for group, relative in zip(groups, edition_of, strict=False):
        if group not in fresh:
            fresh[group] = header.families[relative] if relative >= 0 else next(numbers)
    families = [fresh[group] for group in groups[: len(clusters)]]
    names = _unique_names(batch, clusters, profiles, set(header.names))
    return NewTemplates(clusters, names, families, edition_of, records)


def _clusters(labels: Ints) -> Clusters:
    return Clusters(labels, Pairs.empty(), np.zeros((0, 2), np.int64))


def _unique_names(
    batch: Dataset, clusters: Clusters, profiles: dict[int, Profile], taken: set[str]
) -> list[str]:
    found = dict(zip(profiles, told_apart([p.description for p in profiles.values()]), strict=True))
    names, last = [], dict[str, int]()
    for cluster, by_layout in enumerate(layout_names(batch, clusters.first_pages)):
        name = plain = found.get(cluster) or by_layout
        while name in taken:
            last[plain] = last.get(plain, 1) + 1
            name = f"{plain} #{last[plain]}"
        taken.add(name)
        names.append(name)
    return names
