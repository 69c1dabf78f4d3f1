"""From a study to its jobs. The modules mirror `workflow/rules`, and none of them imports torch or pandas."""
