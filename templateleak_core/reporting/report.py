"""Present an audit or an evaluation: as an HTML file, as tables, or saved under a name."""

from dataclasses import dataclass
from pathlib import Path

from templateleak_core.auditing.auditor import Auditor
from templateleak_core.auditing.result import Audit
from templateleak_core.dataset import Dataset
from templateleak_core.errors import InputError
from templateleak_core.loading.load import Location
from templateleak_core.paths import existing_path
from templateleak_core.progress import Progress, silent
from templateleak_core.reporting import saved
from templateleak_core.reporting.document import compose
from templateleak_core.reporting.html import to_html
from templateleak_core.reporting.paper_tables import table_files
from templateleak_core.reporting.subject import gather
from templateleak_core.review.known_groups import read_groups
from templateleak_core.scoring.result import Evaluation
from templateleak_core.workspace.files import check_output, write_whole


def report(
    result: Audit | Evaluation,
    path: Location | None = None,
    *,
    private: bool = False,
    tables: Location | None = None,
    save: str | None = None,
    groups: Location | None = None,
    cache: bool = True,
) -> None:
    """Write the HTML report to `path`, the paper's tables into the folder `tables`, or both.

    `private` draws boxes only. `save` keeps the audit in the workspace under that name. `groups` is
    a `page,template` table to validate the threshold against. Raises `InputError` for bad input.
    """
    if not isinstance(result, Audit | Evaluation):
        raise InputError("report takes what audit or evaluate returns.")
    if path is None and tables is None and save is None:
        raise InputError("report needs a path, a folder for the tables, or a name to save under.")
    file, folder, known = (
        None if p is None else Path(p).expanduser() for p in (path, tables, groups)
    )
    outputs = Outputs(file, private, folder, save, known)
    dataset = (result.audit if isinstance(result, Evaluation) else result).dataset
    outputs.check(dataset)
    outputs.write(Auditor(dataset, cache=cache), result, silent)


@dataclass(frozen=True)
class Outputs:
    file: Path | None
    private: bool
    tables: Path | None
    name: str | None
    groups: Path | None

    def check(self, dataset: Dataset) -> None:
        """Fail before the work, not after it."""
        if self.file:
            origin = dataset.origin
            own = [Path(p) for p in (origin.path, origin.splits, self.groups) if p]
            check_output(self.file, "the report", [*own, *(dataset.root / f for f in origin.files)])
        if self.tables and self.tables.exists() and not self.tables.is_dir():
            raise InputError(f"{self.tables}: is a file; the tables need a folder.")
        if self.name is not None:
            saved.check_name(self.name)
        if self.groups:
            existing_path(self.groups)

    def write(self, auditor: Auditor, result: Audit | Evaluation, progress: Progress) -> list[str]:
        """Returns warnings."""
        groups = read_groups(self.groups, auditor.dataset) if self.groups else None
        if self.file or self.name:
            subject = gather(auditor, result, groups, progress)
            progress("Writing the report", 0.0)
            if self.file:
                write_whole(self.file, [to_html(compose(subject, self.private))])
            if self.name:
                saved.save(self.name, subject)
        if self.tables:
            try:
                self.tables.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{self.tables}: cannot be made ({error.strerror}).") from error
            for name, content in table_files(result, self.private).items():
                write_whole(self.tables / name, [content])
        return list(groups.warnings) if groups else []
