"""Measure how alike pages are, and group them into clusters that stand for templates.

A signal (`signals/`) scores pairs of pages, a join (`matching/`) finds the pairs worth keeping, and
`clusters.py` cuts the result at a threshold τ. `settings.py` has the choices that a user makes.
"""
