"""From logits and features to the rows of the result tables. Nothing here imports torch or opens a slide."""
