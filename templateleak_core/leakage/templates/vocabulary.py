"""The words that tell a business, a title and a form's number from a person's name.

They cover English and the larger European languages, with a few words of Chinese, Japanese and
Korean. In other languages a name comes from the size and place of the print alone.
"""

import re


def _any_word(words: str, flags: re.RegexFlag = re.IGNORECASE) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d_])({'|'.join(words.split())})(?![^\W\d_])", flags)


LEGAL_FORM = re.compile(
    _any_word(
        r"""inc incorporated l\.?l\.?[cp] ltd limited plc corp corporation co\. pty pte pvt gmbh
        sdn\W*bhd bhd berhad s/b s\.?a\.?r\.?l s\.?r\.?l s\.p\.a s\.a s\.l b\.v n\.v ltda a/s
        (?-i:(?<=\w\s)(AG|KG|SAS|BV|Oy|ApS)$)"""
    ).pattern
    + "|公司|株式会社|有限会社|주식회사",
    re.IGNORECASE,
)
TRADE = _any_word(
    """company enterprises? trading holdings? group associates partners sons industries systems
    solutions supplies supply logistics consulting bank insurance hospital clinic pharmacy
    university college school council restaurant restoran cafe café coffee bakery kitchen hotel
    stores? shop mart supermarket market hardware motors? media broadcasting communications
    engineering construction technologies laboratories properties realty institute authority"""
)
DOCUMENT = re.compile(
    _any_word(
        """invoice receipt statement order contract agreement quote quotation estimate bill form
        application report return request certificate notice claim memo memorandum sheet summary
        registration declaration authori[sz]ation questionnaire survey schedule worksheet voucher
        payslip slip note waybill manifest record permit licen[cs]e policy prospectus instructions
        confirmation amendment proposal terms rechnung quittung antrag vertrag lieferschein angebot
        facture devis reçu demande contrat relevé factura recibo solicitud contrato fattura ricevuta
        fatura factuur faktura счёт счет накладная"""
    ).pattern
    + "|发票|收据|合同|請求書|領収書|見積書|영수증",
    re.IGNORECASE,
)
_PEOPLE = """customer client patient employee applicant buyer recipient receiver tenant guest member
    insured attn attention cashier name kunde kundin cliente destinataire"""
PERSONAL_LABEL = re.compile(
    rf"(((bill|ship|invoice|deliver)(ed)?|sold|issued|prepared)\s*(to|for)\b|dear\b|(to|from|cc)\s*:"
    rf"|(\w+\s)?{_any_word(_PEOPLE).pattern}(\W+(name|details|address))?\s*(:|$))",
    re.IGNORECASE,
)
"""The start of a line that introduces the person, or the firm, that a page was made out to."""
PAYEE_LABEL = re.compile(r"^(remit|pay|payable)\s*to\b\W*", re.IGNORECASE)
FOR_THE_OFFICE = re.compile(r"\b(official|office|internal)\s+use\b", re.IGNORECASE)
HONORIFIC = _any_word(r"mr mrs ms miss dr prof herrn? frau mme monsieur madame sra?")
ADDRESS = re.compile(
    r"@|www\.|https?:|\.com\b|^(no\.?|lot|tel|fax|phone|p\.?\s?o\.?)\W|^\W*\d+\W.*\s|\b\d{5}\b.*[^\W\d]"
    rf"|{_any_word('street road avenue suite jalan straße strasse rue').pattern}",
    re.IGNORECASE,
)
_CODE = r"(?-i:[A-Z]{0,4}[- ]?\d[\dA-Z]*(-[\dA-Z]+)*|[A-Z]{1,3}(-[\dA-Z]+)*)\b"
FORM_NUMBER = re.compile(
    rf"(form|schedule|formular|formulaire|formulario|modelo|modello|cerfa|anlage)\s(n[or°º]\.?\s?)?"
    rf"{_CODE}(\s?\(form\s{_CODE}(?P<others>[^)]*)\))?",
    re.IGNORECASE,
)
YEAR = re.compile(r"(?:19|20)\d\d")
EDITION = re.compile(rf"\s*\(?(?:rev\w*\.?\s?[\w/-]*?\s?)?({YEAR.pattern})\b", re.IGNORECASE)
"""What follows a form's own number, such as "(2019)" or "(Rev. 10-2022)"."""

_PERSONAL_CLASS = _any_word(f"{_PEOPLE} billing shipping signature address")
_ISSUER_CLASS = _any_word("company business vendor issuer supplier merchant seller store shop form")


def is_personal(class_name: str) -> bool:
    """Whether boxes of a class such as `customer_name` hold who a page was made out to."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", class_name)
    return bool(_PERSONAL_CLASS.search(spaced) and not _ISSUER_CLASS.search(spaced))


def document_kind(title: str) -> str | None:
    """Return the word of a title that says what the document is, such as "invoice"."""
    match = DOCUMENT.search(title)
    return match[0].casefold() if match else None


def squashed(text: str) -> str:
    """Return the letters and digits alone, in lower case."""
    return re.sub(r"[\W_]+", "", text.casefold())
