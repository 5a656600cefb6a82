"""Present an audit or an evaluation: as an HTML file, as tables, or saved under a name."""

from dataclasses import dataclass
from pathlib import Path

from templateleak_core._runtime.files import check_output, existing_path, write_whole
from templateleak_core._runtime.messages import InputError, Progress, silent
from templateleak_core.datasets.dataset import Dataset
from templateleak_core.datasets.loading.load import Location
from templateleak_core.leakage.auditor import Auditor
from templateleak_core.leakage.result import Audit
from templateleak_core.leakage.review.known_groups import read_groups
from templateleak_core.reports.html import saved
from templateleak_core.reports.html.render import compose, compose_summary, to_html
from templateleak_core.reports.html.subject import gather
from templateleak_core.reports.tables.paper_tables import table_files
from templateleak_core.scoring.result import Evaluation


def report(
    result: Audit | Evaluation,
    path: Location | None = None,
    *,
    summary: Location | None = None,
    model: str | None = None,
    private: bool = False,
    tables: Location | None = None,
    save: str | None = None,
    groups: Location | None = None,
    cache: bool = True,
) -> None:
    """Write the HTML report of an audit or an evaluation, write the paper's tables, or save it.

    Parameters
    ----------
    result : Audit or Evaluation
        What `audit` or `evaluate` returns.
    path : path, optional
        The HTML file to write. It needs no other file and no network.
    summary : path, optional
        An HTML file for the report's first page alone, which prints on one sheet.
    model : str, optional
        The name of the model that the report is about. The default is that of the verdict.
    private : bool, default False
        Leave page images, text and file names out of the report and the tables.
    tables : path, optional
        A folder for the paper's tables, as CSV, Markdown and LaTeX.
    save : str, optional
        A name under which to keep the audit in the workspace.
    groups : path, optional
        A ``page,template`` table of known templates, against which the report checks `tau`.
    cache : bool, default True
        Whether to read and write the workspace's cache.

    Raises
    ------
    InputError
        If no output is asked for, or a file cannot be read or written.

    Examples
    --------
    >>> from pathlib import Path
    >>> from templateleak_core import audit, load, report
    >>> report(audit(load("invoices")), "report.html", private=True)
    >>> Path("report.html").is_file()
    True
    """
    if not isinstance(result, Audit | Evaluation):
        raise InputError("report takes what audit or evaluate returns.")
    if all(output is None for output in (path, summary, tables, save)):
        raise InputError("report needs a path, a summary, a folder for tables, or a name to save.")
    file, page, folder, known = (
        None if p is None else Path(p).expanduser() for p in (path, summary, tables, groups)
    )
    outputs = Outputs(file, page, model, private, folder, save, known)
    dataset = (result.audit if isinstance(result, Evaluation) else result).dataset
    outputs.check(dataset)
    outputs.write(Auditor(dataset, cache=cache), result, silent)


@dataclass(frozen=True)
class Outputs:
    """What to write, for `report` and the command line. `name` is the name to save under."""

    file: Path | None
    summary: Path | None
    model: str | None
    private: bool
    tables: Path | None
    name: str | None
    groups: Path | None

    def check(self, dataset: Dataset) -> None:
        """Raise InputError for an output that cannot be written, before the slow work starts."""
        if self.file and self.summary and self.file.resolve() == self.summary.resolve():
            raise InputError(f"{self.file}: cannot hold both the report and the summary.")
        for file in filter(None, (self.file, self.summary)):
            origin = dataset.origin
            inputs = [Path(p) for p in (origin.path, origin.splits, self.groups) if p]
            inputs += [dataset.root / file for file in origin.files]
            check_output(file, "the report", inputs)
        if self.tables and self.tables.exists() and not self.tables.is_dir():
            raise InputError(f"{self.tables}: is a file; the tables need a folder.")
        if self.name is not None:
            saved.check_name(self.name)
        if self.groups:
            existing_path(self.groups)

    def write(self, auditor: Auditor, result: Audit | Evaluation, progress: Progress) -> list[str]:
        """Write every output, and return the warnings from reading the known groups."""
        groups = read_groups(self.groups, auditor.dataset) if self.groups else None
        if self.file or self.summary or self.name:
            subject = gather(auditor, result, groups, self.model, progress)
            progress("Writing the report", 0.0)
            if self.file:
                write_whole(self.file, [to_html(compose(subject, self.private))])
            if self.summary:
                write_whole(self.summary, [to_html(compose_summary(subject, self.private))])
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
