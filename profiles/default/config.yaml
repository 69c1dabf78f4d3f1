# Snakemake lets this file override `--profile`, and `cores` would also cap cluster jobs.
__use_yte__: true
__definitions__:
  - import os
  - import sys

rerun-incomplete: true
?if not any(word.startswith("--profile") for word in sys.argv) and not os.environ.get("SNAKEMAKE_PROFILE"):
  cores: all
