"""The one error that users are expected to see."""

from numbers import Integral


class InputError(ValueError):
    """A file or a setting cannot be used. The message names it and gives the cause."""


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Check that the setting called `name` is an integer from `low` to `high`, and return it."""
    if isinstance(value, Integral) and low <= int(value) <= high:
        return int(value)
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
