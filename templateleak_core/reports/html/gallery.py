"""Render the catalogue as one HTML file of named cards, which needs no other file or network."""

from templateleak_core._runtime.messages import Progress, printable
from templateleak_core.leakage.catalogue import Catalogue
from templateleak_core.reports.commands import data_set_name
from templateleak_core.reports.html.render import TEMPLATES
from templateleak_core.reports.pictures.galleries import Caption, cluster_card, gallery
from templateleak_core.reports.sentences import template_text

MOST_CARDS, _PIXELS = 1000, 360
"""A card is about 25 kB, and a browser is slow to open many more."""


def gallery_html(catalogue: Catalogue, progress: Progress) -> bytes:
    audit, shown = catalogue.audit, catalogue.largest_first[:MOST_CARDS].tolist()
    names, notes, cards = audit.templates.names(), audit.templates.saved("note"), []
    for done, cluster in enumerate(shown):
        progress("Drawing the templates", done / len(shown))
        caption = Caption(names.iloc[cluster], note=notes.get(cluster, ""))
        cards.append(cluster_card(audit, cluster, caption, _PIXELS, link=False))
    cut = f"Only the largest {len(shown):,} are drawn here." * (len(shown) < len(catalogue))
    page = TEMPLATES.get_template("gallery.html").render(
        title=f"Templates: {printable(data_set_name(audit.dataset))}",
        headline=template_text.headline(catalogue),
        summary=template_text.summary(catalogue),
        warnings=[*audit.omissions, *filter(None, [cut])],
        cards=gallery(cards),
        footer=f"{audit.grouping_text()}.",
    )
    return page.encode(errors="replace")
