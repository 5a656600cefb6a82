"""Splits that no document and no template crosses."""
