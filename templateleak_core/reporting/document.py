"""Put a report together."""

from datetime import date

from templateleak_core.phrases import printable
from templateleak_core.reporting import examples, plain_words, provenance
from templateleak_core.reporting.blocks import Cards, Document, Items, Pictures, Section, notes
from templateleak_core.reporting.evidence import evidence
from templateleak_core.reporting.subject import Subject
from templateleak_core.views.commands import data_set_name
from templateleak_core.views.wording import split_word


def compose(subject: Subject, private: bool) -> Document:
    subject = subject.made_private() if private else subject
    answers, audit = plain_words.answers(subject), subject.audit
    opening = [*([Cards(answers)] if answers else []), *notes(*plain_words.cautions(subject))]
    first_page = [Section("", plain_words.TEMPLATE, opening)]
    if audit.roles and (pictures := examples.twins(audit, private)):
        reference, target = split_word(audit.roles.reference), split_word(audit.roles.target)
        title = f"{target.capitalize()} pages beside their {reference} twins"
        boxes = "The boxes are the data set's own labels." * audit.dataset.has_boxes
        only = "For privacy, the pages themselves are left out." * private
        first_page.append(Section(title, f"{boxes} {only}".strip(), [Pictures(pictures)]))
    steps = Items(plain_words.next_steps(subject), numbered=True)
    first_page.append(Section("What to do next", "", [steps]))
    name = "" if private else f": {printable(data_set_name(subject.audit.dataset))}"
    return Document(
        f"Template audit{name}",
        date.today().isoformat(),
        plain_words.conclusion(subject),
        first_page,
        [*evidence(subject), provenance.limits(subject), provenance.repeating(subject)],
    )
