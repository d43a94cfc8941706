"""Calls a compiled graph without `torch.compile`'s wrappers, which can cost as much as it does."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map

from mbrl.core.runtime.compiler import compiled, on_fastest_threads
from mbrl.core.runtime.threads import Graph, Neighbours


class DirectCall:
    """Wraps a function of tensors, or of sequences of them, that changes its state only in place.

    A first call goes through `torch.compile`, and shows which of the graph's inputs are arguments
    and which are state. Later calls with the same layout only put in new arguments.
    """

    def __init__(
        self, function: Callable[..., Any], neighbours: Neighbours, *, wait: bool = True
    ) -> None:
        # Torch keeps every backend for good, and this one must not keep a finished run's buffers.
        weak: Any = weakref.proxy(self)
        self.checked = compiled(function, lambda *traced: DirectCall._compile(weak, *traced))
        self.neighbours, self.wait = neighbours, wait
        self.layout: object = None

    def __call__(self, *arguments: Any) -> Any:
        given = _tensors_in(arguments)
        layout = torch.is_grad_enabled(), [(t.shape, t.stride(), t.dtype) for t in given]
        if layout != self.layout:
            result = self._record(arguments)
            self.layout = layout
            return result
        for place, index in self.argument_places:
            self.inputs[place] = given[index]
        tensors = [*self.graph(*self.inputs), *given, *self.inputs]
        return self.result_shape.unflatten([tensors[place] for place in self.result_places])

    def _record(self, arguments: tuple[Any, ...]) -> Any:
        # A tensor that is passed twice would otherwise become one input.
        arguments = tree_map(Tensor.detach, arguments)
        result, given = self.checked(*arguments), _tensors_in(arguments)
        indices = _places(given)
        self.argument_places = [
            (place, indices[id(tensor)])
            for place, tensor in enumerate(self.inputs)
            if id(tensor) in indices
        ]
        returned, self.result_shape = tree_flatten(result)
        places = _places([*self.outputs, *given, *self.inputs])
        self.result_places = [places[id(tensor)] for tensor in returned]
        return result

    def _compile(self, traced: torch.fx.GraphModule, examples: list[Any]) -> Graph:
        graph = on_fastest_threads(self.neighbours, wait=self.wait)(traced, examples)

        def run_and_record(*inputs: Tensor) -> Sequence[Tensor]:
            self.graph, self.inputs, self.outputs = graph, list(inputs), graph(*inputs)
            return self.outputs

        return run_and_record


def _tensors_in(nested: Tensor | Sequence[Any]) -> list[Tensor]:
    """Several times faster than torch's `tree_leaves`."""
    if isinstance(nested, Tensor):
        return [nested]
    return [tensor for part in nested for tensor in _tensors_in(part)]


def _places(tensors: list[Tensor]) -> dict[int, int]:
    return {id(tensor): place for place, tensor in enumerate(tensors)}
