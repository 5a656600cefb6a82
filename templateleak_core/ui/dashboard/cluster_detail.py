"""One open template on the Clusters screen: its name, two pages compared, and its members."""

from functools import partial

import numpy as np
import streamlit as st

from templateleak_core._runtime.arrays import Ints
from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.browsing import most_similar_pair
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.templates.saved import LONGEST, Kind, save_text
from templateleak_core.reports.pictures import drawing, galleries
from templateleak_core.reports.pictures.pair import PairView
from templateleak_core.ui.dashboard import display, links, state, view
from templateleak_core.ui.dashboard.corrections import merge_picker, pair_actions, show_corrections
from templateleak_core.ui.dashboard.editions import show_editions
from templateleak_core.ui.dashboard.work import catch_errors, show_error

_MAX_LISTED = 2000
"""The most members that a table or a menu shows. The CSV has them all."""


def show_cluster(result: Audit, page: int) -> None:
    cluster = int(result.clusters.labels[page])
    members = result.clusters.members(cluster)
    name, note = (
        result.templates.names().iloc[cluster],
        result.templates.saved("note").get(cluster, ""),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("All templates", icon=":material/arrow_back:", type="tertiary"):
            st.switch_page("pages/clusters.py")
        st.space("stretch")
        _edit_name_and_note(result, cluster, note)
    others = len(result.templates.editions(cluster)) - 1
    family = f" Its family has {counted(others, 'other edition')}, shown below." * (others > 0)
    display.lead(_contents(result, name, members), _why_together(result, cluster, members) + family)
    with st.container():  # Always there, so that what follows keeps its place.
        show_error("naming")
        if note:
            display.callout(note)
    show_corrections(result)
    beside = links.linked_page(result, "beside")
    if result.unit_counts[cluster] > 1 or beside is not None:
        pair = most_similar_pair(result, members, page) if beside is None else (beside, page)
        _compare(result, cluster, members[result.units[members]], pair)

    show_editions(result, cluster)
    left, right = st.columns([1, 2], gap="medium")
    with left:
        if result.dataset.box_counts[members].any():
            most = galleries.max_overlaid_pages(result)
            display.section("Pages overlaid", f"The boxes of up to {most} pages of each split.")
        else:
            display.section("The template", "One page of this template.")
        card = galleries.cluster_card(
            result, cluster, galleries.Caption(name), drawing.MEDIUM, False
        )
        display.pictures(card, "overlaid")
    with right:
        shown = "Every page" if len(members) <= _MAX_LISTED else f"The first {_MAX_LISTED:,} pages"
        display.section("Members", f"{shown} of this template.")
        rows = result.page_rows(members[:_MAX_LISTED]).drop(
            columns=["cluster", "document", "template", "family"]
        )
        display.table(rows.round(2).rename(columns=lambda c: c.replace("_", " ").capitalize()))
        all_rows = partial(result.page_rows, members)
        display.csv_button("Members (CSV)", "members.csv", all_rows)
    merge_picker(result, page)


def _edit_name_and_note(result: Audit, cluster: int, note: str) -> None:
    named, members = result.templates, result.clusters.members(cluster)
    saved: dict[Kind, str] = {"name": named.saved("name").get(cluster, ""), "note": note}
    # The keys change with what is saved, so that a saved form closes and shows the new texts.
    key = f"{hash((result.dataset.fingerprint, result.settings, cluster, *saved.values()))}"

    def save() -> None:
        for kind, before in saved.items():
            if (text := st.session_state[f"{kind}_{key}"]) != before:
                save_text(result.dataset, members, kind, text, state.reviewer())

    with (
        st.popover("Rename, or add a note", icon=":material/edit:", key=f"edit_{key}"),
        st.form(f"naming_{key}", border=False, width=420),
    ):
        st.text_input(
            "Name",
            saved["name"],
            LONGEST["name"],
            f"name_{key}",
            placeholder=named.found_names.iloc[cluster],
        )
        st.text_area("Note", saved["note"], max_chars=LONGEST["note"], key=f"note_{key}")
        st.caption("Both follow these pages to another τ or signal. Empty one to remove it.")
        st.form_submit_button("Save", type="primary", on_click=catch_errors("naming", save))


def _contents(result: Audit, name: str, members: Ints) -> str:
    dataset, units = result.dataset, members[result.units[members]]
    splits, counts = np.unique(dataset.page_splits[units], return_counts=True)
    mix = ", ".join(f"{n:,} {dataset.splits[s]}" for s, n in zip(splits, counts, strict=True))
    return f"{name} holds {counted(len(units), result.signal.unit)}: {mix}."


def _why_together(result: Audit, cluster: int, members: Ints) -> str:
    """Return a sentence on what holds the cluster together, or on why it has only one member."""
    if result.units[members].sum() == 1:
        if np.isin(members, result.settings.corrections.split_off).any():
            return "A correction has split it off."
        return f"No other {result.signal.unit} matches it at this τ."
    if result.clusters.is_merged(cluster):
        return "A correction holds it together, whatever τ is."
    link = result.clusters.weakest_link(cluster)
    if link.similarity[0] == 1 and result.signal.robust:
        return "They match as closely as the signal can tell, so they stay together at any τ."
    if link.similarity[0] == 1:
        return f"Their {result.signal.compared_noun} are identical, so they stay together at any τ."
    if (linkage := result.settings.grouping.linkage) != "single":
        return f"By {linkage} linkage it holds together up to τ = {link.similarity[0]:.3f}."
    first, second = (galleries.unit_name(result, int(end[0])) for end in (link.first, link.second))
    return (
        f"Its weakest link joins {first} and {second} at {link.similarity[0]:.3f}. "
        "A higher τ breaks the cluster there."
    )


def _compare(result: Audit, cluster: int, members: Ints, pair: tuple[int, int]) -> None:
    """Show two pages, at first `pair`, with menus to pick others. A pick goes into the URL."""
    dataset, link = result.dataset, result.clusters.weakest_link(cluster)
    weakest = (int(link.first[0]), int(link.second[0])) if len(link) else pair
    keys = [f"{side}_{dataset.fingerprint}_{pair}" for side in ("first", "second")]
    options = list(dict.fromkeys([*members[:_MAX_LISTED].tolist(), *pair, *weakest]))
    names, unit = dataset.page_table["name"].array.take(options), result.signal.unit
    labels = {
        p: f"{dataset.split_name(p)} · {name}" for p, name in zip(options, names, strict=True)
    }
    if len(set(labels.values())) < len(labels):
        labels = {page: f"{label} (page {page})" for page, label in labels.items()}
    for key, default in zip(keys, pair, strict=True):
        if st.session_state.get(key) not in labels:
            st.session_state[key] = default

    def link_to(*pages: int) -> None:
        first, second = pages or [st.session_state[key] for key in keys]
        # Reset this pair's menus, in case the user comes back to it.
        st.session_state.update(zip(keys, pair, strict=True))
        st.query_params.update(links.link_to(dataset, second, first))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        first, second = (
            st.selectbox(label, options, format_func=labels.__getitem__, key=key, on_change=link_to)
            for label, key in zip((f"First {unit}", f"Second {unit}"), keys, strict=True)
        )
        mode = view.switch("View", "view", ["Side by side", "Blended"])
        st.button("Weakest link", disabled=not len(link), on_click=link_to, args=weakest)
    compared = PairView(result, first, second)
    apart = result.clusters.labels[first] != result.clusters.labels[second]
    display.paragraph(compared.sentence() + (" They are in different clusters." if apart else ""))
    pair_actions(result, first, second)
    display.pictures(compared.blended() if mode == "Blended" else compared.side_by_side(), "pair")
