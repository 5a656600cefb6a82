"""The data set formats: one module each, with its reader and its writer side by side.

A new format defines a `base.Format`, and is listed in `registry.py`. CONTRIBUTING.md has the steps.
"""
