"""Tests of reading pages' words. `pages.py` makes the forms that they read."""
