"""Generated slides for the demos, tests and benchmarks. Nothing here is real tissue."""
