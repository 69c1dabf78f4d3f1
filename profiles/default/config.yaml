# Snakemake lets this file override `--profile`, and `cores` would also cap cluster jobs.
__use_yte__: true
__definitions__:
  - import os
  - import sys

rerun-incomplete: true
# A damaged slide must not hide the others, nor stop the work on them.
keep-going: true
# Settings, inputs, code and libraries count through the records in results/.records, which move with the results.
rerun-triggers: [mtime]
# The default scheduler starts a solver for every choice.
scheduler: greedy
?if not any(word.startswith("--profile") for word in sys.argv) and not os.environ.get("SNAKEMAKE_PROFILE"):
  cores: all
