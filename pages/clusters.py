"""The Clusters screen: a gallery of clusters, or with `?page=N` the one that holds that page."""

from functools import partial

import streamlit as st

from templateleak_core._runtime.messages import counted
from templateleak_core.leakage.catalogue import RANKINGS, cluster_table, find_clusters
from templateleak_core.reports.pictures import galleries
from templateleak_core.reports.sentences import audit_text
from templateleak_core.ui.dashboard import display, session, shell
from templateleak_core.ui.dashboard.cluster_detail import linked_page, show_cluster
from templateleak_core.ui.dashboard.corrections import show_corrections

PER_SCREEN = 24

shell.enter(__file__)
_, result = session.audited()
dataset = result.dataset

if (page := linked_page(result, "page")) is not None:
    show_cluster(result, page)
    st.stop()

unit = result.signal.unit
on = "on" if unit == "page" else "in"
repeated, leaking = int((result.unit_counts > 1).sum()), int(result.shared_clusters.sum())
sentence = f"{counted(repeated, 'template')} found {on} more than one {unit}"
if result.roles:
    sentence += f", {leaking:,} of them in both {result.roles.reference} and {result.roles.target}"
display.lead(
    sentence + ".",
    f"{audit_text.clustering(result)} {audit_text.gallery_caption(result)} Click one to open it.",
)
show_corrections(result)
if "page" in st.query_params:
    display.callout("The link names no page that is in a cluster, so all clusters are shown.")

# Filters are kept while a cluster is open, and belong to one data set.
scope = dataset.fingerprint
with st.container(horizontal=True, vertical_alignment="bottom"):
    search = st.text_input(
        "Search",
        key=f"search_{scope}",
        placeholder="A name, or words on the page",
        persist_state="session",
    ).strip()
    ranking = st.selectbox("Rank by", RANKINGS, key="ranking", persist_state="session")
    splits = st.multiselect(
        "Has pages in",
        dataset.splits,
        key=f"in_{scope}",
        placeholder="Any split",
        persist_state="session",
    )
    classes = st.multiselect(
        "Has boxes of class",
        dataset.classes,
        key=f"of_{scope}",
        placeholder="Any class",
        disabled=not dataset.has_boxes,
        persist_state="session",
    )
    singles = st.toggle(
        f"Single {unit}s",
        key="singles",
        help=f"Also show clusters of one {unit}. A search always shows them.",
        persist_state="session",
    )

clusters = find_clusters(
    result, ranking, splits=splits, classes=classes, search=search, singles=singles or bool(search)
)
if not len(clusters):
    display.callout(
        f"No cluster matches. Clear a filter, show single {unit}s, or lower τ in the sidebar."
    )
    st.stop()

with st.container(horizontal=True, vertical_alignment="center"):
    filters = ranking, tuple(splits), tuple(classes), search, singles
    key = f"at_{hash((scope, result.settings, *filters))}"  # Another list starts at its top.
    number = st.pagination(-(-len(clusters) // PER_SCREEN), key=key, persist_state="session")
    start = (number - 1) * PER_SCREEN
    shown = clusters[start : start + PER_SCREEN]
    st.caption(f"{start + 1:,}–{start + len(shown):,} of {counted(len(clusters), 'cluster')}")
    make_table = partial(cluster_table, result, clusters)
    display.csv_button("These clusters (CSV)", "clusters.csv", make_table)
    display.csv_button("All pages (CSV)", "pages.csv", result.pages)
display.open_pages(display.pictures(galleries.cluster_gallery(result, shown), "gallery"))
