"""Whether this torch can use the machine's card, and what to install if it cannot."""

import re
import warnings

import torch

from scanshift.base.errors import InputError
from scanshift.study.hardware import count_gpus

REMEDY = (
    "Install a build of torch for this card and driver, such as the one for CUDA 12.6 (docs/cluster.md has the "
    "command), or set `compute: {gpu: never}` to run on the CPU."
)


def has_card() -> bool:
    """A card whose driver is too old is an error: the CPU would take days without saying why."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return True
    for cause in (" ".join(str(warning.message).split()).partition(" Please ")[0] for warning in said):
        if "driver" in cause and count_gpus():
            raise InputError(
                f"This machine has a GPU, but torch {torch.__version__} for CUDA {torch.version.cuda} cannot start "
                f"it. {cause} {REMEDY}"
            )
    return False


def _runs_on(built: str, capability: tuple[int, int]) -> bool:
    """Machine code serves later cards of its own generation, and PTX all later cards."""
    kind, major, minor = re.findall(r"(sm|compute)_(\d+)(\d)", built)[0]
    return (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])


def require_kernels(card: torch.device) -> None:
    built = [name for name in torch.cuda.get_arch_list() if name.startswith(("sm_", "compute_"))]
    capability = torch.cuda.get_device_capability(card)
    if built and not any(_runs_on(name, capability) for name in built):
        raise InputError(
            f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(card)}, of compute "
            f"capability {capability[0]}.{capability[1]}. It was built for {', '.join(built)}. {REMEDY}"
        )
