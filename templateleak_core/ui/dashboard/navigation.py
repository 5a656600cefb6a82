"""The sidebar's list of screens. It leaves out those that do not apply to the data set."""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from templateleak_core.datasets.dataset import Dataset
from templateleak_core.ui.dashboard import session


class Screen:
    """A file in pages/, and what a data set needs for it to be listed. A link always opens it."""

    def __init__(self, name: str, title: str, icon: str, *needs: Callable[[Dataset], bool]) -> None:
        self.name, self.title, self.icon, self.needs = name, title, icon, needs

    def page(self, is_listed: bool) -> StreamlitPage:
        return st.Page(
            f"pages/{self.name}.py",
            title=self.title,
            icon=f":material/{self.icon}:",
            visibility="visible" if is_listed else "hidden",
        )


Screens = Mapping[str, Sequence[Screen]]
"""The screens under each heading."""


def has_pdfs(dataset: Dataset) -> bool:
    return dataset.has_pdfs


def has_two_splits(dataset: Dataset) -> bool:
    return len(dataset.splits) > 1


def draw(screens: Screens) -> StreamlitPage:
    """Draw the list, and return the screen in view."""
    hidden = st.session_state.get("hidden_screens", ())
    pages = {
        heading: [screen.page(screen.name not in hidden) for screen in group]
        for heading, group in screens.items()
    }
    # A default screen has no address of its own, so a redirect keeps /overview linkable.
    pages[""].append(st.Page(go_to_start, title="TemplateLeak", default=True, visibility="hidden"))
    return st.navigation(pages, expanded=True)


def fit_to(screens: Screens, dataset: Dataset | None) -> None:
    """Draw everything again if this data set needs another list. It is drawn before loading."""
    hidden = [
        screen.name
        for group in screens.values()
        for screen in group
        if dataset is not None and not all(need(dataset) for need in screen.needs)
    ]
    if hidden != st.session_state.get("hidden_screens", []):
        st.session_state.hidden_screens = hidden
        st.rerun()


def go_to_start() -> None:
    st.switch_page("pages/overview.py" if session.current().auditor else "pages/load.py")
