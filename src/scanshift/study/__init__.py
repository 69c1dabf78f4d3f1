"""A study: its config, its slide sheet, and what follows from the two."""
