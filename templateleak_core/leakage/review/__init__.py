"""Check a signal and its τ against a person's judgement.

`queue` asks about sampled pairs of pages, and `known_groups` scores a table of known templates.
"""
