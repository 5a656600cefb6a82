"""Put a report together, and render it as one HTML file that needs no other file or network."""

import base64
import hashlib
from datetime import date
from functools import cache

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from templateleak_core._runtime.install import ASSETS
from templateleak_core._runtime.messages import printable
from templateleak_core.reports.commands import data_set_name
from templateleak_core.reports.html import evidence, first_page
from templateleak_core.reports.html.blocks import Document, Table
from templateleak_core.reports.html.subject import Subject

TEMPLATES = Environment(
    loader=FileSystemLoader(ASSETS),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def compose(subject: Subject, private: bool) -> Document:
    """Write the report. A private one has no page images, page text or file names."""
    sections = evidence.sections(subject.made_private() if private else subject)
    return msgspec.structs.replace(compose_summary(subject, private), evidence=list(sections))


def compose_summary(subject: Subject, private: bool) -> Document:
    """Write the report's first page alone."""
    subject = subject.made_private() if private else subject
    name = "" if private else f": {printable(data_set_name(subject.audit.dataset))}"
    return Document(
        f"Template audit{name}",
        date.today().isoformat(),
        first_page.conclusion(subject),
        list(first_page.sections(subject)),
        [],
    )


def to_html(document: Document) -> bytes:
    script, digest = _script(with_charts=bool(document.evidence))
    page = TEMPLATES.get_template("report.html").render(
        document=document,
        script=script,
        digest=digest,
        column_classes=_column_classes,
        kind=lambda block: type(block).__name__,
    )
    return page.encode(errors="replace")


def _column_classes(table: Table) -> list[str]:
    """Return a CSS class for each column, so that words align left and numbers right."""
    wordy = (
        any(row[place][:1].isalpha() for row in table.rows) for place in range(len(table.columns))
    )
    return ["words" if words or not place else "numbers" for place, words in enumerate(wordy)]


@cache
def _script(*, with_charts: bool) -> tuple[str, str]:
    """Return the page's script and its hash. The content security policy lets no other run."""
    plotly = get_plotlyjs() if with_charts else ""
    script = f"{plotly}\n{(ASSETS / 'report.js').read_text(encoding='utf-8')}"
    return script, base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
