"""One module per notion of two pages sharing a template."""
