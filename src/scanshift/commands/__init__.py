"""Commands that work outside the workflow."""
