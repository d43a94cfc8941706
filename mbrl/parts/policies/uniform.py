"""The warm-up policy."""

from torch import Tensor

from mbrl.core.batch import Carry, Sizes
from mbrl.core.runtime import Runtime


class UniformPolicy:
    def __init__(self, sizes: Sizes, runtime: Runtime) -> None:
        self.sizes = sizes
        self.runtime = runtime

    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        return 2 * self.runtime.uniform(len(state), self.sizes.action) - 1, carry
