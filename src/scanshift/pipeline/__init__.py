"""All that exists for the workflow's sake: its jobs, which of them are due, and what drives each layer in a study."""
