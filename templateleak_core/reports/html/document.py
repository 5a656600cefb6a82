"""Put a report together."""

from datetime import date

import pandas as pd

from templateleak_core._runtime import __version__
from templateleak_core._runtime.phrases import printable
from templateleak_core.datasets.loading.fingerprint import fingerprint
from templateleak_core.leakage.roles import UNREAD
from templateleak_core.reports import commands
from templateleak_core.reports.commands import data_set_name
from templateleak_core.reports.html import examples, first_page
from templateleak_core.reports.html.blocks import (
    Cards,
    Code,
    Document,
    Items,
    Pictures,
    Section,
    Table,
    notes,
)
from templateleak_core.reports.html.evidence import evidence
from templateleak_core.reports.html.subject import Subject
from templateleak_core.reports.sentences import audit_text
from templateleak_core.reports.sentences.audit_text import split_word

# MERGED: The report's last sections: what the audit cannot show, and how to repeat it.


def limits(subject: Subject) -> Section:
    audit, items = subject.audit, [f"{subject.audit.signal.blind_spot}."]
    if audit.roles and audit.overlap:
        total = len(audit.dataset.split_pages(audit.roles.target))
        missed = int(audit.not_compared.pages[audit.roles.pages(audit.dataset)[1]].sum())
        if empty := total - audit.overlap.test_pages - missed:
            items.append(
                f"The signal has nothing to compare on {empty:,} of the {total:,} "
                f"{audit_text.split_word(audit.roles.target)} pages"
                f"{', which are blank' * bool(audit.signal.missed)}. They are in neither slice."
            )
        items.append(
            "The test against chance judges how the split was made, and not the score. A random "
            "split passes it however much it leaks."
        )
    if subject.evaluation and not subject.findings:
        items.append(
            "A gap between the slices can come from their difficulty as well as from memory. Only "
            "training without the shared templates shows the cause: see templateleak study."
        )
    items += [
        "Shared templates are no fault if the model will only ever meet those same templates.",
        "The audit sees this data set alone, and not what a pretrained model was trained on.",
    ]
    warnings = [own for own in audit.warnings if own not in audit.omissions]
    if subject.private:
        problem = audit.settings.corrections.problem
        hidden = {problem: "The saved corrections could not be read."}
        warnings = [f"{UNREAD}." if w.startswith(UNREAD) else hidden.get(w, w) for w in warnings]
    return Section("The limits of this audit", "", [Items(items), *notes(*warnings)])


def repeating(subject: Subject) -> Section:
    audit, settings = subject.audit, subject.audit.settings
    facts = {
        "Input fingerprint": fingerprint(audit.dataset),
        "Grouping": audit.grouping_text(),
        "Shuffles": f"{settings.permutations:,}",
        "Seed": str(settings.seed),
        "Version": f"TemplateLeak {__version__}",
    }
    explanation = (
        "The fingerprint covers the pages' names, splits, documents, boxes, text and fields, but "
        "not their images. It is the same wherever the data set lies."
    )
    if settings.corrections.entries:
        explanation += " The corrections are in the workspace that this report was made from."
    table = pd.DataFrame(facts.items(), columns=["Setting", "Value"])
    command = commands.report_command(subject.evaluation or audit, subject.groups, subject.private)
    return Section("To repeat it", explanation, [Table.of(table), Code(command)])


def compose(subject: Subject, private: bool) -> Document:
    subject = subject.made_private() if private else subject
    answers, audit = first_page.answers(subject), subject.audit
    blocks = [*([Cards(answers)] if answers else []), *notes(*first_page.cautions(subject))]
    opening = [Section("", first_page.TEMPLATE, blocks)]
    if audit.roles and (pictures := examples.twins(audit, private)):
        reference, target = split_word(audit.roles.reference), split_word(audit.roles.target)
        title = f"{target.capitalize()} pages beside their {reference} twins"
        boxes = "The boxes are the data set's own labels." * audit.dataset.has_boxes
        only = "For privacy, the pages themselves are left out." * private
        opening.append(Section(title, f"{boxes} {only}".strip(), [Pictures(pictures)]))
    steps = Items(first_page.next_steps(subject), numbered=True)
    opening.append(Section("What to do next", "", [steps]))
    name = "" if private else f": {printable(data_set_name(subject.audit.dataset))}"
    return Document(
        f"Template audit{name}",
        date.today().isoformat(),
        first_page.conclusion(subject),
        opening,
        [*evidence(subject), limits(subject), repeating(subject)],
    )
