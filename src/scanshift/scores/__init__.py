"""Tables and feature files that users already have. Nothing here imports torch to read them."""
