"""A policy as files that run without this package: ONNX, and a `torch.export` program."""

import io
import json
import math
import re
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from mbrl.api.agent import Agent, load
from mbrl.api.ranges import TrainedRanges
from mbrl.core.scales import Standardiser
from mbrl.errors import InputError, RunError
from mbrl.experience.envs.layout import array_shapes, flatten, nested
from mbrl.experience.envs.spaces import Array
from mbrl.experience.envs.units import Units

PROBES = 256
TOLERANCE = 1e-4  # of half an action's range
NAME_AND_UNIT = re.compile(r"(.+?)\s*[\[(](?!\d+\W$)(.+)[\])]")  # `joints[1]` has no unit
DESCRIPTION = "dyna-mbrl"
OPSET = 18  # The oldest that torch writes without converting, so that most runtimes read it.


class Export(NamedTuple):
    contents: bytes
    difference: float
    """The largest from `predict` on the probes, as a share of half the action's range."""


def load_exportable(run_dir: Path, *, trust_code: bool) -> Agent:
    if not isinstance((agent := load(run_dir, trust_code=trust_code)).policy, nn.Module):
        raise InputError(
            "only a torch.nn.Module can be exported, and a planner searches through its model at "
            "every step; use mbrl.load, or an algorithm that learns a network, such as mbpo"
        )
    return agent


class StandalonePolicy(nn.Module):
    """`Agent.predict` on tensors: a batch for each array of the observation, to the action's.

    An agent with a memory takes that last, and gives it back after the actions. If it
    `flags`, the last output is `Agent.out_of_range`.
    """

    def __init__(self, agent: Agent, *, flags: bool = False) -> None:
        super().__init__()
        self.usual = (
            torch.tensor(np.stack([agent.ranges.low, agent.ranges.high])) if flags else None
        )
        self.policy = agent.policy  # so that its weights are ours
        self.act, self.memory_size = agent.act, agent.memory_size
        self.units = Units(agent.spaces, torch.device("cpu"))
        self.actions = actions = agent.spaces.actions
        self.low, self.high = (torch.tensor(x).flatten() for x in (actions.low, actions.high))

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        observation = inputs[:-1] if self.memory_size else inputs
        flat = torch.cat([part.unsqueeze(-1).flatten(1) for part in observation], 1)
        observed = self.units.state(flat.double())
        memory = inputs[-1] if self.memory_size else observed[:, :0]
        action, memory = self.act(observed, memory, explore=False)
        flat = self.units.env_action(action).to(self.low.dtype).maximum(self.low).minimum(self.high)
        shapes = [shape for _, shape in array_shapes(self.actions.layout)]
        arrays = zip(
            flat.split([*map(math.prod, shapes)], 1), shapes, self.actions.types, strict=True
        )
        outputs = [part.reshape(-1, *shape).to(getattr(torch, t)) for part, shape, t in arrays]
        outputs += [memory] * bool(self.memory_size)
        if self.usual is not None:
            outputs.append(~((observed >= self.usual[0]) & (observed <= self.usual[1])))
        return tuple(outputs) if len(outputs) > 1 else outputs[0]


class Exporter:
    """Each file is tried on observations like the run's before it is handed over."""

    def __init__(self, agent: Agent, dtype: str | None = None, *, flags: bool = False) -> None:
        """`dtype` is that of the inputs: by default float32, unless that changes the actions."""
        self.flat_agent = copy(agent)
        self.flat_agent.spaces = replace(agent.spaces, layout=(agent.window.observations,))
        self.outputs = array_shapes(agent.spaces.actions.layout, "action")
        self.flat_agent.ranges = TrainedRanges(agent.spaces)  # The probes need no warning.
        self.description = json.dumps(described(agent))
        self.inputs = array_shapes(agent.spaces.layout, "observation")
        probes, self.memory = _probes(agent)
        rounded, _ = self.flat_agent.predict(probes.astype(np.float32), self.memory)
        self.rounding = self._difference(self._flat(rounded), probes)
        self.needs_float64 = self.rounding > TOLERANCE / 2
        self.dtype = dtype or ("float64" if self.needs_float64 else "float32")
        self.probes = probes.astype(self.dtype)
        ends = np.cumsum([np.prod(shape, dtype=int) for _, shape in self.inputs])
        self.parts = tuple(
            torch.tensor(part).reshape(PROBES, *shape)
            for part, (_, shape) in zip(
                np.split(self.probes, ends[:-1], 1), self.inputs, strict=True
            )
        )
        self.input_names = [name for name, _ in self.inputs]
        self.output_names = [name for name, _ in self.outputs]
        if self.memory is not None:
            self.parts += (torch.from_numpy(self.memory),)
            self.input_names.append("memory")
            self.output_names.append("next_memory")
        self.output_names += ["out_of_range"] * flags
        self.dynamic_shapes = (tuple({0: torch.export.Dim("batch")} for _ in self.parts),)
        with torch.no_grad():
            self.program = torch.export.export(
                StandalonePolicy(agent, flags=flags).requires_grad_(False).eval(),
                self.parts,
                dynamic_shapes=self.dynamic_shapes,
            )

    def to_torch(self) -> Export:
        file = io.BytesIO()
        torch.export.save(self.program, file, extra_files={DESCRIPTION: self.description})
        outputs = tree_leaves(self.program.module()(*self.parts))
        return self._checked(file.getvalue(), *(output.numpy() for output in outputs))

    def to_onnx(self) -> Export:
        import onnxruntime

        program = torch.onnx.export(
            self.program,
            input_names=self.input_names,
            output_names=self.output_names,
            dynamic_shapes=self.dynamic_shapes,
            opset_version=OPSET,
            verbose=False,
        )
        assert program is not None
        program.model.metadata_props[DESCRIPTION] = self.description
        contents = program.model_proto.SerializeToString()
        session = onnxruntime.InferenceSession(contents, providers=["CPUExecutionProvider"])
        feed = {name: part.numpy() for name, part in zip(self.input_names, self.parts, strict=True)}
        return self._checked(contents, *session.run(None, feed))

    def _checked(self, contents: bytes, *outputs: Array) -> Export:
        arrays, others = outputs[: len(self.outputs)], outputs[len(self.outputs) :]
        actions = self._flat(nested(self.flat_agent.spaces.actions.layout, iter(arrays)))
        if not (difference := self._difference(actions, self.probes)) <= TOLERANCE:
            raise RunError(f"the exported policy differs from the run's by {difference:.1e}")
        if self.memory is not None:
            _, expected = self.flat_agent.predict(self.probes, self.memory)
            if not np.allclose(others[0], expected, rtol=TOLERANCE, atol=TOLERANCE):
                raise RunError("the exported policy's memory differs from the run's")
        return Export(contents, difference)

    def _flat(self, action: Any) -> Array:
        actions = self.flat_agent.spaces.actions
        return flatten(actions.layout, action).astype(np.result_type(*actions.types, np.float32))

    def _difference(self, actions: Array, flat_observations: Array) -> float:
        expected = self._flat(self.flat_agent.predict(flat_observations, self.memory)[0])
        # The last bit is forgiven, since it can be a large share of a narrow range far from zero.
        both = np.stack([actions, np.nextafter(expected, actions)])
        return float(np.ptp(self.flat_agent.spaces.actions.from_flat(both), axis=0).max())


def described(agent: Agent) -> dict[str, Any]:
    """What a file says of itself. A range that is not known is null."""
    spaces, observations = agent.spaces, []
    for place in np.flatnonzero(~spaces.is_pixel):
        label, extremes = agent.ranges.names[place], agent.ranges.trained[:, place]
        found = NAME_AND_UNIT.fullmatch(label)
        name, unit = found.groups() if found else (label, None)
        trained = extremes.tolist() if np.isfinite(extremes).all() else None
        observations.append({"name": name, "unit": unit, "trained_range": trained})
    return {
        "format_version": 1,
        "step": agent.step,
        "observations": observations,
        "action_low": spaces.action_low.tolist(),
        "action_high": spaces.action_high.tolist(),
        "max_action_change": list(spaces.max_action_change) or None,
    }


def _probes(agent: Agent) -> tuple[Array, Array | None]:
    """Flat observations and any memory, like those that the policy has seen."""
    noise = np.random.default_rng(0).normal(size=(PROBES, agent.spaces.sizes.state))
    states, scale = torch.from_numpy(noise), getattr(agent.policy, "scale", None)
    states = scale.restore(states) if isinstance(scale, Standardiser) else states
    carry = np.zeros((PROBES, agent.carry_size), np.float32)
    observations, window = agent.spaces.to_observation(states.numpy()), agent.window
    if not window.history:
        return observations, carry if agent.carry_size else None
    # The step before, had it changed the observation as the states say that it did.
    change = states[:, window.observations : 2 * window.observations]
    earlier = states - window.first(change)
    memory = window.remember(earlier, torch.from_numpy(np.tanh(noise[:, -window.actions :])))
    memory[: PROBES // 8] = 0
    return observations, np.hstack([memory.float().numpy(), carry])
