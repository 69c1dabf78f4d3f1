"""Networks: building, training and running them. Importing any module of this package imports torch."""
