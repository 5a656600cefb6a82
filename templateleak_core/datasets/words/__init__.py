"""A page's words and their places, from its annotations, its text layer or OCR.

Start at `reading.py`, which picks each page's source and is what the rest of the core asks.
It answers with `PageWords` (`page.py`) for one page, and with a `WordTable` (`table.py`) for all.
"""
