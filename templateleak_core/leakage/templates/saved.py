"""Save the names and notes that users give templates. They are tied to pages, not to clusters."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from templateleak_core._runtime import workspace
from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.leakage.identity import find_pages, page_id
from templateleak_core.leakage.templates.describing import spread

Kind = Literal["name", "note"]
StoredKind = Literal["name", "note", "joint name", "joint note"]
"""A joint text was given to templates that were joined, and holds only for as long as they are."""
LONGEST = {"name": 120, "note": 2000}
_MOST_PAGES = 200
"""A text is saved with this many of a template's pages, so that its parts keep it at a higher τ."""
_SEPARATORS = {"name": " / ", "note": "\n"}


class SavedText(NamedTuple):
    row: int
    page: int
    kind: StoredKind
    text: str


def saved_texts(dataset: Dataset) -> tuple[SavedText, ...]:
    """Return what is saved with this data set's pages, oldest first."""
    try:
        query = "SELECT id, page, kind, text FROM template_texts ORDER BY id"
        rows = workspace.execute(query) if workspace.exists() else []
    except InputError:
        return ()  # The audit warns of a workspace that cannot be read.
    found = find_pages(dataset, (row[1] for row in rows))
    return tuple(SavedText(row[0], found[row[1]], *row[2:]) for row in rows if row[1] in found)


def by_cluster(texts: tuple[SavedText, ...], kind: Kind, labels: Ints) -> dict[int, str]:
    """Return each cluster's text. One that has joined several templates gets all of theirs."""
    own, joint = _by_page(texts, kind), _by_page(texts, f"joint {kind}")
    covered = defaultdict[tuple[int, str], set[str]](set)
    for page in joint.keys() & own.keys():
        covered[labels[page], joint[page]].add(own[page])
    holding = {page: text for page, text in joint.items() if len(covered[labels[page], text]) != 1}
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for page, text in (own | holding).items():
        if labels[page] >= 0:
            counts[int(labels[page])][text] += 1
    join = _SEPARATORS[kind].join
    return {cluster: join(text for text, _ in n.most_common()) for cluster, n in counts.items()}


def save_text(dataset: Dataset, members: Ints, kind: Kind, text: str, reviewer: str) -> None:
    """Give the template with these pages a name or a note. An empty text removes it.

    If it joins templates that had texts of their own, they get those back when they part.
    """
    text = " ".join(text.split()) if kind == "name" else text.strip()
    if len(text) > LONGEST[kind]:
        raise InputError(f"A {kind} can have {LONGEST[kind]:,} characters, not {len(text):,}.")
    earlier = [saved for saved in saved_texts(dataset) if saved.kind.endswith(kind)]
    earlier = list(compress(earlier, np.isin([saved.page for saved in earlier], members)))
    pages = {*spread(members, _MOST_PAGES), *(saved.page for saved in earlier)} if text else ()
    stored, joint = str(kind), [saved for saved in earlier if saved.kind != kind]
    if len(set(_by_page(earlier, kind).values())) > 1 and (text or joint):
        stored, earlier = f"joint {kind}", joint
    rows = [(page_id(dataset, page), stored, text, reviewer, workspace.now()) for page in pages]
    with workspace.transaction() as connection:
        connection.executemany("DELETE FROM template_texts WHERE id = ?", [e[:1] for e in earlier])
        connection.executemany(
            "INSERT INTO template_texts (page, kind, text, reviewer, made) VALUES (?, ?, ?, ?, ?)",
            rows,
        )


def _by_page(texts: Iterable[SavedText], kind: str) -> dict[int, str]:
    """Return each page's latest text of this kind."""
    return {saved.page: saved.text for saved in texts if saved.kind == kind}
