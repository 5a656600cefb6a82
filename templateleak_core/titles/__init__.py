"""Find the titles in long PDFs, as Hercig and Král do, and train the model that does so."""
