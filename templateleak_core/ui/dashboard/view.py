"""Remember what each screen shows, such as a search, a tab or a page of a list.

Streamlit forgets a widget when its screen is left. So a screen's own choices are kept here, and
written to the URL for a reload: by their names for the screen in view, and as `screen.name` for the
others. They belong to one data set. `state.py` has the settings that all screens share.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import streamlit as st

_Choices = dict[str, dict[str, list[str]]]
"""For each screen, the choices that are not at their default, as the URL spells them."""


def enter(screen: str, shared: Collection[str]) -> None:
    """Start a run of this screen. `shared` names the URL's parameters that are not a screen's."""
    session = st.session_state
    session.view_screen, session.view_shared = screen, shared
    if session.get("view_data") != session.data_in_view:  # A new tab, or Back to another data set.
        session.view_data, session.view_choices = session.data_in_view, {}
        for parameter in set(st.query_params) - set(shared):
            owner, _, name = parameter.rpartition(".")
            _choices().setdefault(owner or screen, {})[name] = st.query_params.get_all(parameter)
    _write_url()


def forget() -> None:
    """Put every screen back as it first is, for a data set that is being opened."""
    st.session_state.view_choices = {}
    _write_url()


def get(name: str, default: Any, allowed: Collection[Any] | None = None) -> Any:
    """Return a choice of the screen in view, in the type of `default`, if it is still allowed."""
    if (texts := _choices().get(st.session_state.view_screen, {}).get(name)) is None:
        return default
    if isinstance(default, list):
        return [text for text in texts if text and (allowed is None or text in allowed)]
    if isinstance(default, bool):
        return texts[-1].lower() == "true"
    try:
        value = texts[-1] if default is None else type(default)(texts[-1])
    except ValueError:
        return default
    return value if allowed is None or value in allowed else default


def put(name: str, value: Any, default: Any = None, screen: str | None = None) -> None:
    """Change a choice. With no `screen`, it is one of the screen in view."""
    choices = _choices().setdefault(screen or st.session_state.view_screen, {})
    if value is None or value == default:
        choices.pop(name, None)
    elif isinstance(value, list):
        choices[name] = value or [""]
    else:
        choices[name] = [str(value).lower() if isinstance(value, bool) else str(value)]
    _write_url()


def kept(
    name: str, default: Any, allowed: Collection[Any] | None = None, *, resets: str = ""
) -> dict[str, Any]:
    """Return the arguments that make a widget show a choice, and change it.

    `resets` names a choice that goes back to its default then, as a list's page does on a search.
    """
    return _widget(name, get(name, default, allowed), default, resets)


def switch(
    label: str,
    name: str,
    options: Collection[str],
    *,
    default: str | None = None,
    labelled: bool = True,
    resets: str = "",
) -> str:
    """Draw a row of options, of which one is always chosen. A dict gives each option's title."""
    picked = st.segmented_control(
        label,
        list(options),
        required=True,
        format_func=options.__getitem__ if isinstance(options, Mapping) else str,
        label_visibility="visible" if labelled else "collapsed",
        **kept(name, default or next(iter(options)), options, resets=resets),
    )
    return str(picked)


def menu(label: str, name: str, options: Sequence[Any], resets: str = "", **widget: Any) -> Any:
    """Draw a menu whose default is its first option."""
    return st.selectbox(label, options, **kept(name, options[0], options, resets=resets), **widget)


def number(draw: Callable[..., Any], label: str, name: str, *limits: Any, **widget: Any) -> Any:
    """Draw `st.slider` or `st.number_input`. `limits` are its lowest, highest and default value."""
    low, high, default = limits
    value = get(name, default)
    value = value if low <= value <= high else default
    return draw(label, low, high, default, **_widget(name, value, default), **widget)


def tabs(name: str, panels: Mapping[str, Callable[[], object]]) -> None:
    """Draw tabs, and run only the open one's panel."""
    titles = list(panels)
    drawn = st.tabs(titles, **kept(name, titles[0], titles))
    for tab, show in zip(drawn, panels.values(), strict=True):
        if tab.open:
            with tab:
                show()


def pages(name: str, items: int, per_page: int = 1, **widget: Any) -> slice:
    """Draw the controls that page through a list, if it needs any. Return the part in view."""
    count = max(math.ceil(items / per_page), 1)
    page = get(name, 1, range(1, count + 1))
    if count > 1:
        st.pagination(count, **_widget(name, page, 1), **widget)
    return slice((page - 1) * per_page, page * per_page)


def _widget(name: str, value: Any, default: Any, resets: str = "") -> dict[str, Any]:
    screen = st.session_state.view_screen
    key = f"{screen}_{name}"

    def changed() -> None:
        put(name, st.session_state[key], default, screen)
        put(resets, None, screen=screen)

    # Setting it on every run would wipe what is being typed.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": changed}


def _choices() -> _Choices:
    choices: _Choices = st.session_state.setdefault("view_choices", {})
    return choices


def _write_url() -> None:
    session, url = st.session_state, st.query_params
    wanted = {
        name if screen == session.view_screen else f"{screen}.{name}": texts
        for screen, choices in _choices().items()
        for name, texts in choices.items()
    }
    for parameter in set(url) - set(session.view_shared) - set(wanted):
        del url[parameter]
    if changed := {name: texts for name, texts in wanted.items() if url.get_all(name) != texts}:
        url.update(changed)
