"""Find the titles in long PDFs, as Hercig and Král do, and train the model that does so.

Start at `detector.find_titles`. A PDF goes through `reading` (lines), `blocks` (paragraphs) and
`document`, and `model` scores its features. Training goes through `examples` and `fitting`.
`outlines` runs the detector on a whole data set.
"""
