"""A page's words and their places: from its annotations, its text layer, or OCR."""
