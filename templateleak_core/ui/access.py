"""Who can reach a dashboard, the token that they need, and what they may load."""

import ipaddress
import os
import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from templateleak_core._runtime.messages import InputError

DATA_FOLDER_VARIABLE = "TEMPLATELEAK_DATA_FOLDER"
START_VARIABLE = "TEMPLATELEAK_START"
"""The environment variable that names the data set which the dashboard opens first."""
TOKEN_VARIABLE, NO_TOKEN = "TEMPLATELEAK_TOKEN", "none"
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_TOKEN = re.compile(r"[A-Za-z0-9_-]{16,}")


def is_loopback(address: str | None) -> bool:
    """Return whether only this machine can reach a server here. No address is every interface."""
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def chosen_token() -> tuple[str | None, bool]:
    """Return the user's token or else a new one, and whether it is theirs. None is no token."""
    if not (given := os.environ.get(TOKEN_VARIABLE)):
        return secrets.token_hex(24), False
    if given == NO_TOKEN:
        return None, False
    if not _TOKEN.fullmatch(given):
        raise InputError(
            f"{TOKEN_VARIABLE} must be at least 16 letters, digits, hyphens or underscores, or the "
            f"word {NO_TOKEN}."
        )
    return given, True


@dataclass(frozen=True)
class Access:
    """The paths that may be loaded: any on loopback, and only the data folder's if restricted."""

    restricted: bool
    folder: Path | None

    @staticmethod
    def for_address(address: str | None) -> "Access":
        named = os.environ.get(DATA_FOLDER_VARIABLE)
        folder = Path(named).expanduser().resolve() if named else None
        return Access(folder is not None or not is_loopback(address), folder)

    def allows(self, path: Path) -> bool:
        if not self.restricted:
            return True
        try:
            return self.folder is not None and path.resolve().is_relative_to(self.folder)
        except (OSError, ValueError, RuntimeError):
            return False

    def locate(self, typed: str) -> Path:
        """Return the path that the user typed, if allowed. A refusal never tells if it exists."""
        path = (self.folder or Path.cwd()) / os.path.expanduser(typed)
        self.require(path, typed)
        return path

    def require(self, path: Path, name: str) -> None:
        """Raise `InputError`, calling the path `name`, unless it may be loaded."""
        if self.allows(path):
            return
        if self.folder is None:
            raise InputError(
                "This dashboard is open to other machines, so it loads only from a data folder, "
                f"and none is set. Start it with --data-folder, or set {DATA_FOLDER_VARIABLE}."
            )
        raise InputError(f"{name}: lies outside the data folder that this dashboard may read.")
