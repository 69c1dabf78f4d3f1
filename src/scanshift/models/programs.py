"""Networks that bring their own graph or code: exported programs, ONNX files and factories.

Each takes one tensor as it is, be that images or a slide's features.
"""

import os
import shutil
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch
from torch import nn

from scanshift.base.digests import digest, sha256
from scanshift.base.errors import listing
from scanshift.base.logs import log
from scanshift.models.checkpoints import read_safetensors, read_tensors, save_tensors
from scanshift.models.factories import import_factory
from scanshift.models.failures import LoadError, blaming
from scanshift.models.pt2 import load_exported
from scanshift.models.strict_loading import load_strictly, without_prefix
from scanshift.study.hardware import ONNX_REMEDY
from scanshift.study.networks import factory_files, module_file, split_factory

Shape = tuple[int | None, ...]

PROGRAM = "model.pt2"
ONNX = "model.onnx"
FACTORY_WEIGHTS = "factory.safetensors"
CUDA_PROVIDER = "CUDAExecutionProvider"
ONNX_TYPES = {"tensor(float)": torch.float32, "tensor(float16)": torch.float16, "tensor(double)": torch.float64}


def named_tensors(output: Any, name: str = "") -> dict[str, torch.Tensor]:
    """The tensors in a network's output, in order. One in a sequence is named by its position."""
    if isinstance(output, torch.Tensor):
        return {name or "0": output}
    if isinstance(output, tuple | list):
        output = dict(enumerate(output))
    named: dict[str, torch.Tensor] = {}
    for key, part in output.items() if isinstance(output, Mapping) else ():
        named |= named_tensors(part, f"{name}.{key}" if name else str(key))
    return named


class Program(nn.Module):
    """Calling it gives the network's output as it comes: a tensor, a tuple or a dictionary."""

    library: str  # as a description names it
    max_batch: int | None = None  # where the first side may vary, but only so far
    input_shape: Shape | None = None  # a side that may vary is None; a factory's shape is unknown

    def outputs(self, inputs: torch.Tensor) -> list[torch.Tensor]:
        return list(named_tensors(self(inputs)).values())

    def save(self, folder: Path) -> dict[str, Any]:
        """Write its files into `folder`, and return what `restore_program` needs beside them."""
        raise NotImplementedError


def _require_one_input(names: list[str]) -> None:
    if len(names) != 1:
        raise LoadError(f"it takes the inputs {listing(names)}. Export it with one tensor as its only input.")


def _require_floats(dtype: object, is_float: bool) -> None:
    if not is_float:
        raise LoadError(f"its input is of the type {dtype}. Export it with an input of floating-point numbers.")


class ExportedProgram(Program):
    """A program from `torch.export`. Its graph fixes its precision, so autocast is off inside it."""

    library = "exported"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.program = path, load_exported(path)
        names = [str(name) for name in self.program.graph_signature.user_inputs]
        _require_one_input(names)
        example = next(node.meta["val"] for node in self.program.graph.nodes if node.name == names[0])
        _require_floats(example.dtype, example.dtype.is_floating_point)
        self.dtype = example.dtype
        self.input_shape = tuple(side if isinstance(side, int) else None for side in example.shape)
        if example.ndim and not isinstance(example.shape[0], int):
            bounds = self.program.range_constraints.get(example.shape[0].node.expr)
            self.max_batch = int(bounds.upper) if bounds and bounds.upper.is_Integer else None
        self._runners: dict[torch.device, nn.Module] = {}  # not children: a program refuses train() and eval()

    def forward(self, inputs: torch.Tensor) -> Any:
        from torch.export.passes import move_to_device_pass

        if inputs.device not in self._runners:  # the pass moves the weights in place, so one runner is valid at a time
            self._runners = {inputs.device: move_to_device_pass(self.program, inputs.device).module()}
        with torch.autocast(inputs.device.type, enabled=False):
            return self._runners[inputs.device](inputs.to(self.dtype))

    def save(self, folder: Path) -> dict[str, Any]:
        shutil.copyfile(self.path, folder / PROGRAM)
        return {"library": self.library}


class OnnxProgram(Program):
    """An ONNX file, in its own precision. It runs on the CPU, unless onnxruntime has CUDA and its input is there."""

    library = "onnx"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._sessions: dict[torch.device, Any] = {}
        inputs = self._session(torch.device("cpu")).get_inputs()
        _require_one_input([given.name for given in inputs])
        _require_floats(inputs[0].type, inputs[0].type in ONNX_TYPES)
        self.input_name, self.dtype = inputs[0].name, ONNX_TYPES[inputs[0].type]
        self.input_shape = tuple(side if isinstance(side, int) else None for side in inputs[0].shape)

    @property
    def is_on_a_card(self) -> bool:
        """Whether it last ran on one."""
        return any(CUDA_PROVIDER in session.get_providers() for session in self._sessions.values())

    def _session(self, device: torch.device) -> Any:
        import onnxruntime

        if device not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = torch.get_num_threads()
            options.log_severity_level = 4  # its errors are raised as well
            providers: list[Any] = ["CPUExecutionProvider"]
            if device.type == "cuda" and CUDA_PROVIDER in onnxruntime.get_available_providers():
                providers.insert(0, (CUDA_PROVIDER, {"device_id": device.index, "use_tf32": 0}))
            self._sessions = {device: onnxruntime.InferenceSession(str(self.path), options, providers=providers)}
            if device.type == "cuda" and not self.is_on_a_card:
                cause = "onnxruntime-gpu could not start CUDA: see its messages above, and docs/cluster.md."
                cause = cause if len(providers) > 1 else f"The installed onnxruntime has no CUDA. {ONNX_REMEDY}"
                log.warning("Warning: %s runs on the CPU, beside the GPU that this job holds. %s", self.path, cause)
        return self._sessions[device]

    def forward(self, inputs: torch.Tensor) -> Any:
        session = self._session(inputs.device)
        arrays = session.run(None, {self.input_name: inputs.detach().to(self.dtype).contiguous().cpu().numpy()})
        tensors = [torch.from_numpy(array).to(inputs.device) for array in arrays]
        names = [output.name for output in session.get_outputs()]
        return tensors[0] if len(tensors) == 1 else dict(zip(names, tensors, strict=True))

    def save(self, folder: Path) -> dict[str, Any]:
        import onnx

        # Through onnx, which gathers the tensors that the file keeps in others beside it.
        tensors = folder / f"{ONNX}.data"
        onnx.save(onnx.load(self.path), folder / ONNX, save_as_external_data=True, location=tensors.name)
        if tensors.exists():
            shutil.copymode(folder / ONNX, tensors)  # onnx leaves it readable to its owner alone
        return {"library": self.library}


class FactoryProgram(Program):
    """The module that a user's function returns, given `options` as its keyword arguments."""

    library = "factory"

    def __init__(self, factory: str, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.factory, self.options = factory, dict(options)
        try:
            build = attrgetter(split_factory(factory)[2])(import_factory(factory))
        except ModuleNotFoundError as error:
            raise LoadError(
                f"its factory needs the module '{error.name}'. Install that beside scanshift, or put it beside the "
                "study's file."
            ) from error
        self.network = build(**self.options)
        if not isinstance(self.network, nn.Module):
            raise LoadError(f"its factory gave a {type(self.network).__name__}, and must give a torch.nn.Module.")

    def load(self, path: Path, *, headless: bool, entry: str | None = None) -> None:
        tensors = without_prefix(read_tensors(path, entry), self.network.state_dict())
        load_strictly(self.network, tensors, "the factory's network", headless=headless)

    def forward(self, inputs: torch.Tensor) -> Any:
        return self.network(inputs)

    def save(self, folder: Path) -> dict[str, Any]:
        save_tensors(self.network.state_dict(), folder / FACTORY_WEIGHTS)
        home = split_factory(self.factory)[0]
        return {
            "library": self.library,
            "factory": self.factory,
            "options": self.options,
            "relative_folder": os.path.relpath(home, folder) if home else None,
            "code": digest([sha256(file) for file in factory_files(self.factory)]),
        }


def open_program(
    file: str | Path | None = None,
    *,
    factory: str | None = None,
    options: Mapping[str, Any] | None = None,
    headless: bool = False,
    entry: str | None = None,
) -> Program:
    """Open a `.pt2` or `.onnx` file, or call a factory, ready for inference.

    Parameters
    ----------
    file
        The program, or with `factory` a checkpoint, which is loaded strictly.
    factory
        `package.module:function`, which is called with `options`.
    headless
        Whether a checkpoint may have heads that the factory's network lacks.
    entry
        Which of a checkpoint's networks to load, where it holds several.

    Examples
    --------
    >>> program = open_program(factory="torch.nn:Linear", options={"in_features": 4, "out_features": 2})
    >>> program(torch.zeros(7, 4)).shape
    torch.Size([7, 2])
    """
    with blaming(str(file or factory)):
        if file and not Path(file).is_file():
            raise LoadError("there is no such file.")
        if factory:
            program = FactoryProgram(factory, options or {})
            if file:
                program.load(Path(file), headless=headless, entry=entry)
            return program.eval()
        path = Path(file or "")
        if path.suffix.lower() == ".onnx":
            return OnnxProgram(path).eval()
        if path.suffix.lower() == ".pt2":
            return ExportedProgram(path).eval()
        raise LoadError("it is neither a .pt2 nor an .onnx file. A checkpoint needs a `factory` to build its network.")


def _moved_along(description: Mapping[str, Any], folder: str | Path) -> str:
    """A study that was moved or copied uses its own copy of a factory's module."""
    _, module, function = split_factory(description["factory"])
    home = os.path.abspath(os.path.join(folder, description["relative_folder"] or ""))
    if description["relative_folder"] and module_file(module, home):
        return f"{os.path.join(home, module)}:{function}"
    return description["factory"]


def restore_program(description: Mapping[str, Any], folder: str | Path) -> Program:
    """The program that `Program.save` wrote into `folder`."""
    if description["library"] != "factory":
        return open_program(Path(folder, PROGRAM if description["library"] == "exported" else ONNX))
    with blaming(description["factory"]):
        program = FactoryProgram(_moved_along(description, folder), description["options"])
        program.network.load_state_dict(read_safetensors(Path(folder, FACTORY_WEIGHTS)))
    return program.eval()
