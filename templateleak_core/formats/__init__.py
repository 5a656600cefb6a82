"""One module per data set format: recognise its files, read them, show a page."""
