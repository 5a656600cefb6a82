"""Headings and sentences that read like a prospectus and say nothing."""

from dataclasses import KW_ONLY, dataclass
from random import Random


@dataclass(frozen=True)
class Language:
    """The words and phrases that one language's text is drawn from."""

    headings: list[str]
    topics: list[str]
    subjects: list[str]
    verbs: list[str]
    tails: list[str]
    """Phrases that end a sentence."""
    frames: list[str]
    """Headings with a place for a name or a date."""
    labels: list[str]
    months: list[str]
    parts: list[str]
    _: KW_ONLY
    contents: str
    joint: str
    """The word between a topic and a subject, as in "Valuation of shares"."""


def _language(*lists: str, contents: str, joint: str) -> Language:
    """Build a `Language` from its lists in field order, each written as `a|b|c`."""
    return Language(*(text.split("|") for text in lists), contents=contents, joint=joint)


LANGUAGES = {
    "en": _language(
        "Introduction|Risk factors|Taxation|Investment policy|General|Definitions|Charges|"
        "Past performance|Dividends|Directors|Important information|Custody|Auditors|Summary|"
        "How to subscribe|What are the risks?|Who is it for?|Market risk|Liquidation|Notices|"
        "Net asset value|Borrowing|Reports and accounts|Complaints|Other information|Purpose",
        "Valuation|Redemption|Conversion|Suspension|Calculation|Issue|Transfer|Allocation|Payment|"
        "Management|Limits|Hedging|Publication|Use|Review|Termination|Pricing|Registration",
        "the company|the fund|each sub-fund|the depositary|an investor|the board|the manager|"
        "shares|assets|fees and expenses|derivatives|income|foreign currencies|the portfolio|"
        "transferable securities|voting rights|collateral|money market instruments",
        "may appoint|will not exceed|is entitled to|shall value|does not guarantee|invests in|"
        "is paid out of|may be held for|must be notified to|can be exchanged for",
        "on each business day|in line with the applicable rules|at its own discretion|within 30 "
        "days|for up to 10% of net assets|as set out below|unless the law provides otherwise|in "
        "the interest of all holders|(see the relevant annex)|at a rate of 1.25% a year",
        "About {name}|Fees of {name}|Results at {date}|Management of {name}|Changes since {date}",
        "Currency|Launch date|Minimum holding|ISIN code|Benchmark|Entry charge|Legal form|Class|"
        "Telephone|Registered office|Total|Annual fee|Settlement",
        "January|February|March|April|May|June|July|August|September|October|November|December",
        "Section|Part|Article|Chapter|Appendix",
        contents="Table of contents",
        joint="of",
    ),
    "fr": _language(
        "Introduction|Profil de risque|Régime fiscal|Objectif de gestion|Généralités|Définitions|"
        "Frais|Performances passées|Acteurs|Informations pratiques|Dépositaire|Commissaire aux "
        "comptes|Résumé|Comment souscrire ?|Risque de taux|Dissolution|Valeur liquidative|Emprunts|"
        "Stratégie d'investissement|Réclamations|Caractéristiques générales|Classification",
        "Évaluation|Rachat|Conversion|Suspension|Calcul|Émission|Transfert|Affectation|Paiement|"
        "Gestion|Limites|Couverture|Publication|Utilisation|Contrôle|Modalités|Règles",
        "la société|le fonds|chaque compartiment|le dépositaire|un porteur|le conseil|le gérant|"
        "les parts|les actifs|les frais et commissions|les dérivés|les revenus|les devises|le "
        "portefeuille|les valeurs mobilières|les droits de vote|les garanties",
        "peut désigner|ne dépasse pas|a droit à|évalue|ne garantit pas|investit dans|est prélevé "
        "sur|peut détenir|doit informer|s'échange contre",
        "chaque jour ouvré|selon la réglementation en vigueur|à sa discrétion|sous 30 jours|dans "
        "la limite de 10 % de l'actif net|comme indiqué ci-après|sauf disposition contraire|dans "
        "l'intérêt des porteurs|(voir l'annexe)|au taux de 1,25 % par an",
        "Présentation de {name}|Frais de {name}|Résultats au {date}|Gestion de {name}",
        "Devise|Date de création|Souscription minimale|Code ISIN|Indicateur|Droit d'entrée|Forme "
        "juridique|Catégorie|Téléphone|Siège social|Total|Frais courants|Règlement",
        "janvier|février|mars|avril|mai|juin|juillet|août|septembre|octobre|novembre|décembre",
        "Section|Partie|Article|Chapitre|Titre|Annexe",
        contents="Sommaire",
        joint="pour",
    ),
}
_SYLLABLES = ("al", "bor", "cen", "dra", "el", "fin", "gar", "hel", "ix", "lum", "mor", "nov", "ta")


def heading(language: Language, rng: Random) -> str:
    kind = rng.random()
    if kind < 0.35:
        return rng.choice(language.headings)
    if kind < 0.43:
        return rng.choice(language.frames)
    text = f"{rng.choice(language.topics)} {language.joint} {rng.choice(language.subjects)}"
    return f"{text} {rng.choice(language.tails[:3] + language.tails[6:8])}" if kind > 0.88 else text


def sentence(language: Language, rng: Random, name: str) -> str:
    words = [rng.choice(language.subjects), rng.choice(language.verbs)]
    words += [name if rng.random() < 0.12 else rng.choice(language.subjects)]
    text = " ".join(words + rng.sample(language.tails, rng.randrange(3)))
    return f"{text[0].upper()}{text[1:]}."


def fund_name(rng: Random) -> str:
    word = "".join(rng.sample(_SYLLABLES, 3)).capitalize()
    return f"{word} {rng.choice(['Capital', 'Global Equity', 'Horizon', 'Euro Bond', 'Select'])}"


def date(language: Language, rng: Random) -> str:
    return f"{rng.randint(1, 28)} {rng.choice(language.months)} {rng.randint(2005, 2025)}"
