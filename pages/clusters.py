"""The Clusters screen: the catalogue of templates, or with `?page=…` the one with that page."""

import streamlit as st

from templateleak_core.leakage.catalogue import Catalogue
from templateleak_core.reports.sentences import template_text
from templateleak_core.ui.dashboard import display, session, shell
from templateleak_core.ui.dashboard.catalogue import show_catalogue
from templateleak_core.ui.dashboard.cluster_detail import show_cluster
from templateleak_core.ui.dashboard.corrections import show_corrections
from templateleak_core.ui.dashboard.links import linked_page

shell.enter(__file__)
result = session.named()

if (page := linked_page(result, "page")) is not None:
    show_cluster(result, page)
    st.stop()

catalogue = Catalogue(result)
display.lead(template_text.headline(catalogue), template_text.summary(catalogue))
show_corrections(result)
if "page" in st.query_params:
    display.callout("The link names no page that is in a template, so all templates are shown.")
show_catalogue(catalogue)
