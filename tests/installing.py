"""scanshift installed away from the checkout, beside the dependencies that are already here."""

import subprocess
import sys
import sysconfig
import venv

from lab import ROOT, STUDY, rows_of

SMALL = {"models": {"head": STUDY["models"]["head"]}, "pad": {"extractors": []}, "matching": {"enabled": False}}


def small_lab(new_lab, **settings):
    return new_lab(rows_of(["cs2", "gt450"]), **SMALL | settings).generate()


def install(folder, source):
    """Returns the `scanshift` command of a new environment."""
    venv.create(folder / "env", symlinks=True)
    packages = sysconfig.get_path("purelib", vars={"base": folder / "env"})
    with open(f"{packages}/dependencies.pth", "w") as file:
        file.write(sysconfig.get_path("purelib"))
    pip = [folder / "env/bin/python", "-m", "pip", "-q"]
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
    package = next(folder.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--ignore-installed", package], check=True, cwd=folder)
    where = [pip[0], "-c", "import scanshift; print(scanshift.__file__)"]
    assert subprocess.check_output(where, text=True, cwd=folder).startswith(packages)
    return folder / "env/bin/scanshift"
