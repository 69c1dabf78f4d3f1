"""Whether the cache still holds after a library changed. If not, a scanner added later would show a false shift."""

import re
from pathlib import Path

from scanshift.base import slide_cache
from scanshift.base.bookkeeping import read_book
from scanshift.base.digests import digest
from scanshift.base.keys import study_keys
from scanshift.pipeline.planning import paths
from scanshift.pipeline.provenance import installed_version
from scanshift.study.plan import Study

DECODERS = ("openslide-bin", "openslide-python", "tifffile", "imagecodecs", "pydicom", "pillow")
RESAMPLERS = ("cykooz-resizer", "opencv-python-headless", "numpy")
NETWORKS = ("torch", "torchvision", "timm", "transformers", "onnxruntime")

# For a stage: its libraries, and a folder that exists once it has cached anything.
WATCHED = {
    "pixels": ((*DECODERS, *RESAMPLERS), slide_cache.FOLDER),
    "features": ((*NETWORKS, *DECODERS, *RESAMPLERS), slide_cache.FOLDER / "outputs"),
}


def review_libraries(study: Study, environment: Path | None = None) -> list[str]:
    """Keep each stage's cache, or outdate it for all scanners. Returns what to tell the user.

    `environment` is the file that pins the jobs' libraries, where they do not use this process's.
    """
    keys, messages = study_keys(), []
    installed = {name: installed_version(name) for name in WATCHED["features"][0]}
    pinned = dict(re.findall(r"([\w-]+)==(\S+)", environment.read_text())) if environment else installed
    now = {name: pinned[name] for name in installed}
    before = keys.libraries or read_book(paths.PROVENANCE).get("versions", {})
    for stage, (libraries, folder) in WATCHED.items():
        if not folder.exists() or all(before.get(name) == now[name] for name in libraries):
            continue
        from scanshift.pipeline.freshness.recomputing import agreements  # which imports the slide readers

        changed = [name for name in libraries if before.get(name, now[name]) != now[name]]
        why = ", ".join(f"{name} went from {before[name]} to {now[name]}" for name in changed)
        why = why or "The cache does not name all the libraries that made it"
        agreed = dict(agreements(study, stage)) if now == installed else {}
        differing = [what for what, agrees in agreed.items() if not agrees]
        if differing or (changed and not agreed):
            found = f"{differing[0]} came out differently" if differing else "no cached slide could be compared here"
            messages.append(f"{why}, and {found}. The {stage} of all scanners are computed again, to keep them alike.")
            keys.redone[stage] = digest(now)
            break  # the later stage follows
        if agreed:
            messages.append(f"{why}. The {stage} of a cached slide of each scanner are as before, and are kept.")
    keys.libraries = now
    return messages
