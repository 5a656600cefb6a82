"""Measure how much of a test split shares a template with training.

Start at `auditor`, which runs an audit, and `result`, which holds it. `review` checks an audit
against a person's judgement, and `resplitting` removes the leak.
"""
