"""The Tune screen: see what τ and B do, to choose them by eye."""

from functools import partial

import numpy as np
import streamlit as st

from templateleak_core.leakage import sensitivity
from templateleak_core.leakage.browsing import find_clusters
from templateleak_core.reports.charts import tuning_charts
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.pictures.pair import pair_gallery
from templateleak_core.reports.sentences import audit_text
from templateleak_core.similarity.settings import Grouping
from templateleak_core.similarity.signals.registry import SIGNALS
from templateleak_core.ui.dashboard import display, grouping, links, session, shell, state, view
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.work import cancellable

# With more boxes, the map of τ and B is slow, so it waits until it is asked for.
MAX_BOXES_FOR_MAP = 300_000


def use_cell() -> None:
    for point in st.session_state.map.selection.points:
        tau, bins = point["customdata"]
        state.choose(tau=float(tau), bins=int(bins))


shell.enter(__file__)
auditor, result = session.audited()
dataset, settings = result.dataset, result.settings
tau, bins, signal = settings.tau, settings.grouping.bins, result.signal
and_bins, about_bins = (f" and B = {bins}", audit_text.BINS_HELP) if signal.has_bins else ("", "")

display.lead(
    f"At τ = {tau:g}{and_bins}: {audit_text.headline(result)}",
    f"Tune it in the sidebar. {audit_text.tau_help(signal)} {about_bins}",
)
if signal.has_bins:
    st.button(
        "Use the default signal", on_click=partial(state.choose, **grouping.default_choices())
    )
elif dataset.has_boxes:
    layout = grouping.choices_for(Grouping("layout"), SIGNALS["layout"].default_tau)
    st.button(
        "Tune τ and B with layout, the paper's method", on_click=partial(state.choose, **layout)
    )
show_corrections(result)
display.warnings(*result.warnings)
if not len(result.clusters):
    session.link_to_load("Choose another data set")
    st.stop()

# The two slow charts keep their place at the top, but are drawn last.
curve_slot, map_slot = st.columns(2, gap="medium") if signal.has_bins else [st.container()] * 2
left, right = st.columns(2, gap="medium")
if result.roles and result.slices:
    with left:
        display.section("Each page's closest match", "A good τ lies in a gap between two peaks.")
        figure = tuning_charts.nearest_similarity(result, result.roles, result.slices)
        display.chart(figure, "nearest", "Test pages by similarity to their nearest training page")
with right if result.slices else left:
    display.section("Cluster sizes", audit_text.clustering(result))
    display.chart(tuning_charts.cluster_sizes(result), "sizes", "Clusters by size")

above, below = sensitivity.borderline_pairs(result, 2)
left, right = st.columns(2, gap="medium")
with left:
    advice = "The weakest matches within a cluster. If these are different forms, raise τ."
    display.section("Only just together", advice if len(above) else "No two pages match at this τ.")
    links.follow(dataset, display.pictures(pair_gallery(result, above), "together"))
with right:
    advice = "The closest pairs in different clusters. If these are one form, lower τ."
    no_pair = "No pair comes close to matching. Lower τ to look further."
    display.section("Only just apart", advice if len(below) else no_pair)
    links.follow(dataset, display.pictures(pair_gallery(result, below), "apart"))

left, right = st.columns(2, gap="medium")
if signal.has_bins:
    with left:
        display.section(
            f"The {bins} × {bins} bins",
            "Two boxes match when they have the same class, their centres (dots) fall in the same "
            "bin, and their widths and heights span the same number of whole bins.",
        )
        page = int(np.argmax(result.clusters.labels == find_clusters(result, singles=True)[0]))
        display.pictures(galleries.binned_page(dataset, page, bins), "grid")
if signal.has_minhash:
    with right if signal.has_bins else left:
        display.section(
            "Exact matching compared with MinHash",
            "The paper estimates similarity with MinHash. “Missed” and “False” count the overlap "
            "pages that differ from the exact answer. “Pairs kept” is the share of matching pairs "
            "that stay in one cluster. Large data sets take minutes.",
        )
        if st.toggle("Compare the methods", **view.kept("methods", False)):
            work = partial(sensitivity.compare_methods, auditor, settings)
            if (comparison := cancellable("methods", settings, work)) is not None:
                st.dataframe(comparison.set_index("Method").T.astype(str))

if result.slices:
    with curve_slot:
        display.section("Overlap against τ", "“Direct” omits pages linked only through others.")
        if curve := cancellable("curve", settings, partial(sensitivity.tau_curve, auditor, result)):
            figure = tuning_charts.overlap_by_tau(curve, result.outcome)
            display.chart(figure, "curve", "Overlap against τ, with the range of random splits")
if result.slices and signal.has_bins:
    with map_slot:
        display.section("Overlap by τ and B", "By the exact method. Click a cell to use it.")
        small = len(dataset.boxes.classes) <= MAX_BOXES_FOR_MAP
        label = "Compute the map (this matches the pages again for each B)"
        if small or st.toggle(label, **view.kept("map", False)):
            work = partial(sensitivity.overlap_map, auditor, settings)
            if (fractions := cancellable("map", settings, work)) is not None:
                figure = tuning_charts.overlap_heatmap(fractions, tau, bins)
                selection = {"on_select": use_cell, "selection_mode": "points"}
                display.chart(figure, "map", "Overlap for each τ and B", **selection)
