"""Made-up documents in the styles of financial publishing, with known titles and templates."""
