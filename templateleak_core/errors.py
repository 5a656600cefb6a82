"""The one error that users are expected to see."""


class InputError(ValueError):
    """A file or a setting cannot be used. The message names it and gives the cause."""
