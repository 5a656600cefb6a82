"""The signals. Each is one way of scoring, from 0 to 1, whether two pages share a template.

A new signal defines a `base.Signal`, and is listed in `registry.py`. CONTRIBUTING.md has the steps.
"""
