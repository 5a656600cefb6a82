"""Let a result show itself in a notebook, without depending on the code that renders it."""

from collections.abc import Callable
from typing import ClassVar


class ShownInNotebook:
    """A base class for results. The top-level package sets `render` when it is imported."""

    render: ClassVar[Callable[[object], str]]

    def _repr_html_(self) -> str:
        return ShownInNotebook.render(self)
