"""The prediction files that users have added to a split, and the mappings that they have set."""

import json
from pathlib import Path
from typing import Any

from templateleak_core.phrases import printable
from templateleak_core.workspace.database import transaction


class Attachments:
    """Those of one split of the data set in one folder. They outlive changes to its files."""

    def __init__(self, root: Path, split: str) -> None:
        self._owner = printable(str(root)), split

    def files(self) -> dict[str, str]:
        """Each path with its model's name, oldest first."""
        query = "SELECT path, name FROM predictions WHERE root = ? AND split = ? ORDER BY rowid"
        with transaction() as database:
            return dict(database.execute(query, self._owner))

    def add(self, path: str, name: str) -> None:
        """A path that is there already keeps its place, and takes the new name."""
        with transaction() as database:
            database.execute(
                "INSERT INTO predictions VALUES (?, ?, ?, ?) "
                "ON CONFLICT (root, split, path) DO UPDATE SET name = excluded.name",
                (*self._owner, path, name),
            )

    def remove(self, model: str) -> None:
        """Forget a model's file and its mapping. The file itself is left alone."""
        with transaction() as database:
            for table, column in (("predictions", "path"), ("mappings", "model")):
                database.execute(
                    f"DELETE FROM {table} WHERE root = ? AND split = ? AND {column} = ?",
                    (*self._owner, model),
                )

    def mappings(self) -> dict[str, Any]:
        query = "SELECT model, choices FROM mappings WHERE root = ? AND split = ?"
        with transaction() as database:
            return {model: json.loads(text) for model, text in database.execute(query, self._owner)}

    def set_mapping(self, model: str, choices: dict[str, Any]) -> None:
        with transaction() as database:
            database.execute(
                "INSERT OR REPLACE INTO mappings VALUES (?, ?, ?, ?)",
                (*self._owner, model, json.dumps(choices)),
            )
