"""Sentences about results, for the dashboard, the terminal and notebooks: a module per result.

The report reuses many of them, but a sentence that only the report shows belongs in `html`.
A function returns "" when it has nothing to say. Sentences quote the user's names unescaped, so
show them as text and never as HTML or Markdown.
"""
