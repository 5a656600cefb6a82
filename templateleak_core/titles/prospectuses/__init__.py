"""Made-up documents in the styles of financial publishing, with known titles and templates.

`design.design` draws a template, and `writing.prospectus` writes a PDF from it. The default model
is trained on them, so a change in the order of random draws changes its training data.
"""
