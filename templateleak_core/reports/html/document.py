"""Put a report together from its first page and its evidence."""

from datetime import date

from templateleak_core._runtime.phrases import printable
from templateleak_core.reports.commands import data_set_name
from templateleak_core.reports.html import evidence, first_page
from templateleak_core.reports.html.blocks import Document
from templateleak_core.reports.html.subject import Subject


def compose(subject: Subject, private: bool) -> Document:
    """Write the report. A private one has no page images, page text or file names."""
    subject = subject.made_private() if private else subject
    name = "" if private else f": {printable(data_set_name(subject.audit.dataset))}"
    return Document(
        f"Template audit{name}",
        date.today().isoformat(),
        first_page.conclusion(subject),
        list(first_page.sections(subject)),
        list(evidence.sections(subject)),
    )
