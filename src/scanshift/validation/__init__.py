"""May a model go live on a new scanner: pass, fail or undecided."""
