"""`mbrl export`: writes a run's policy as ONNX and as a torch.export program."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch

from mbrl.api.export import Exporter, load_exportable
from mbrl.cli.run_options import parse_and_allow, run_parser
from mbrl.core.files import storage
from mbrl.errors import InputError

FORMATS = {"onnx": ("policy.onnx", Exporter.to_onnx), "torch": ("policy.pt2", Exporter.to_torch)}


def main(argv: list[str]) -> None:
    parser = run_parser("export", __doc__)
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="default: the run folder")
    parser.add_argument("--format", choices=FORMATS, help="default: both")
    parser.add_argument(
        "--dtype",
        choices=["float32", "float64"],
        help="of the inputs (default: float32, unless rounding to it changes the actions)",
    )
    parser.add_argument("--flag", action="store_true", help="add the output out_of_range")
    options = parse_and_allow(parser, argv)
    if options.format != "torch" and not all(map(find_spec, ["onnxscript", "onnxruntime"])):
        raise InputError("ONNX needs `pip install '.[onnx]'` in the clone; --format torch does not")

    # torch's exporter talks of torchvision and of its own workings, which concern no user.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", ".*(LeafSpec|axis name: batch)")
    torch.set_num_threads(1)
    agent = load_exportable(options.run_dir.path, trust_code=options.trust_code)
    exporter = Exporter(agent, options.dtype, flags=options.flag)
    print(f"The policy after {agent.step} steps:")
    for name, shape in exporter.inputs:
        print(f"  in   {name}: {_tensor(exporter.dtype, shape)}")
    for (name, shape), dtype in zip(exporter.outputs, agent.spaces.actions.types, strict=True):
        print(f"  out  {name}: {_tensor(dtype, shape)}")
    if agent.memory_size:
        memory = _tensor("float32", (agent.memory_size,))
        print(
            f"  in   memory: {memory}, zeros when an episode starts\n  out  next_memory: {memory}"
        )
    if options.flag:
        print(f"  out  out_of_range: {_tensor('bool', (agent.window.observations,))}")
    if exporter.needs_float64:
        print(
            f"Rounding observations to float32 moves actions by up to {_share(exporter.rounding)}."
        )
    for name, convert in [FORMATS[options.format]] if options.format else FORMATS.values():
        path, export = (options.out or agent.run_dir).expanduser() / name, convert(exporter)
        with storage.output(path) as file:
            file.write(export.contents)
        print(f"Wrote {path}. Largest difference from predict: {_share(export.difference)}.")


def _tensor(dtype: str, shape: tuple[int, ...]) -> str:
    return f"{dtype} [{', '.join(['batch', *map(str, shape)])}]"


def _share(difference: float) -> str:
    return f"{difference:.1g} of half the action range"
