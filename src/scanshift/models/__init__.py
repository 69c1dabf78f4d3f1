"""Networks on patches and on whole slides: building, training and running them."""
