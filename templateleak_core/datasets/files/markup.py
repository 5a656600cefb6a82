"""Parse XML safely."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from templateleak_core._runtime.messages import InputError
from templateleak_core.datasets.files.text import read_text

_DECLARATION = re.compile(r"^\s*<\?xml[^>]*\?>")


def read_markup(path: Path, name: str, limit: int) -> str:
    """Return a file's text without its XML declaration, whose encoding editors leave stale."""
    return _DECLARATION.sub("", read_text(path, name, limit), count=1)


def read_xml(path: Path, name: str, limit: int) -> Element:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import ParseError, fromstring

    try:
        return fromstring(read_markup(path, name, limit))
    except DefusedXmlException as error:
        raise InputError(f"{name}: declares XML entities, which are never loaded.") from error
    except ParseError as error:
        raise InputError(f"{name}: not valid XML ({error}).") from error
