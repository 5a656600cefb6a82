"""Where the workspace is."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """`TEMPLATELEAK_HOME`, or the platform's folder for application data. It may not exist yet."""
    chosen = os.environ.get("TEMPLATELEAK_HOME")
    if chosen:
        return Path(chosen).expanduser().resolve()
    return platformdirs.user_data_path("templateleak", appauthor=False)
