"""The demo data set: synthetic forms, with a leak planted between train and test.

Start at `folder.py`, which writes it. `plan.py` lists the documents, `wording.py` and `layout.py`
design each form, and `draw.py` makes the PDFs. All of it is seeded, and the shipped predictions fit
only these exact pages.
"""
