"""Do scanners differ, and why? From logits and features to the rows of the result tables."""
