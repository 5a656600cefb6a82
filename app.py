"""The dashboard's navigation. Start it with `streamlit run app.py` or `templateleak`."""

import streamlit as st

from templateleak_core.ui.dashboard import shell

SCREENS = {
    "": [
        st.Page("pages/load.py", title="Load", icon=":material/folder_open:"),
        # A default screen has no address of its own, so a redirect keeps /overview linkable.
        st.Page(shell.go_to_start, title="TemplateLeak", default=True, visibility="hidden"),
    ],
    "Explore": [
        st.Page("pages/overview.py", title="Overview", icon=":material/fact_check:"),
        st.Page("pages/clusters.py", title="Clusters", icon=":material/filter_none:"),
        st.Page("pages/conflicts.py", title="Conflicts", icon=":material/difference:"),
        st.Page("pages/titles.py", title="Titles", icon=":material/toc:"),
    ],
    "Validate": [
        st.Page("pages/tune.py", title="Tune", icon=":material/tune:"),
        st.Page("pages/review.py", title="Review", icon=":material/rule:"),
        st.Page("pages/permutation.py", title="Permutation test", icon=":material/shuffle:"),
    ],
    "Evaluate": [
        st.Page("pages/evaluate.py", title="Evaluate", icon=":material/speed:"),
        st.Page("pages/by_template.py", title="By template", icon=":material/scatter_plot:"),
        st.Page("pages/study.py", title="Study", icon=":material/science:"),
    ],
    "Act": [
        st.Page("pages/report.py", title="Report", icon=":material/co_present:"),
        st.Page("pages/fix.py", title="Fix", icon=":material/call_split:"),
        st.Page("pages/batches.py", title="Batches", icon=":material/move_to_inbox:"),
    ],
}

shell.configure()
shell.run(st.navigation(SCREENS, expanded=True))
