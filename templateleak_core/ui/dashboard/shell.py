"""What surrounds every screen: the styles, the sidebar, and loading the data set."""

import threading
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from templateleak_core._runtime.install import ASSETS
from templateleak_core._runtime.messages import InputError
from templateleak_core._runtime.pool.executor import scheduled_on
from templateleak_core.leakage.corrections import saved_corrections
from templateleak_core.similarity.settings import Corrections
from templateleak_core.ui.dashboard import session, sidebar, state, text

_this_run = threading.local()


def configure() -> None:
    """Set the page up. Unless this precedes `st.navigation`, the icon is fetched from the web."""
    st.set_page_config("TemplateLeak", ASSETS / "icon.svg", "wide", 280)


def run(screen: StreamlitPage) -> None:
    with scheduled_on(state.scheduler()):
        _draw(screen)


def _draw(screen: StreamlitPage) -> None:
    st.set_page_config(f"{screen.title} · TemplateLeak")
    st.logo(str(ASSETS / "logo.svg"), size="large", icon_image=str(ASSETS / "icon.svg"))
    st.html(ASSETS / "text.css")
    st.html(ASSETS / "dashboard.css")
    with st.sidebar:
        controls = st.container()
        state.bind_to_url()
    opened = session.open_requested()
    dataset = opened.auditor.dataset if opened.auditor else None
    state.choose(corrections=saved_corrections(dataset) if dataset else Corrections())
    with controls:
        with st.container(gap=None):
            sidebar.describe_data_set(opened)
        sidebar.grouping_controls(dataset)
        sidebar.further_controls(dataset)
    _this_run.in_shell = True
    try:
        screen.run()
    except InputError as error:
        text.callout(str(error), "error")
    finally:
        _this_run.in_shell = False


def enter(screen_file: str) -> None:
    """Make sure that the screen is running inside app.py. Every screen calls this first.

    When a server's first request is a deep link, Streamlit runs that file from pages/ and skips
    app.py. Any call to `st.navigation` ends that mode, and the rerun then starts from app.py.
    """
    if not getattr(_this_run, "in_shell", False):
        st.navigation([st.Page(go_to_start), st.Page(Path(screen_file))], position="hidden")
        st.rerun()


def go_to_start() -> None:
    st.switch_page("pages/overview.py" if session.current().auditor else "pages/load.py")
