"""Tables of action values, with the Q-learning update and the epsilon-greedy choice.

Rows are lists and draws come from `random`: on single numbers both are several times faster
than NumPy.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from random import Random


@dataclass(eq=False)
class ValueTable:
    rows: list[list[float]]  # (states, actions)
    discount: float
    epsilon: float
    random: Random

    def row(self, state: int) -> list[float]:
        return self.rows[state]

    def shift(self, state: int, action: int, amount: float) -> None:
        self.rows[state][action] += amount

    def value(self, state: int) -> float:
        return max(self.row(state))

    def target(self, reward: float, next_state: int, terminated: bool) -> float:
        return reward if terminated else reward + self.discount * max(self.row(next_state))

    def update(self, state: int, action: int, target: float, step_size: float) -> float:
        """Move one value towards a target, and return the error that it had."""
        error = target - self.row(state)[action]
        self.shift(state, action, step_size * error)
        return error

    def choose(self, state: int, actions: Sequence[int]) -> int:
        """An epsilon-greedy choice among `actions`, with ties broken at random."""
        if self.random.random() >= self.epsilon:
            row = self.row(state)
            best = max([row[action] for action in actions])
            actions = [action for action in actions if row[action] == best]
        return self.random.choice(actions)


class TransientTable(ValueTable):
    """A permanent table plus corrections. Updates change only the corrections."""

    def __init__(self, permanent: ValueTable) -> None:
        super().__init__(permanent.rows, permanent.discount, permanent.epsilon, permanent.random)
        actions = len(permanent.rows[0])
        self.corrections: dict[int, list[float]] = defaultdict(lambda: [0.0] * actions)

    def row(self, state: int) -> list[float]:
        return list(map(add, self.rows[state], self.corrections[state], strict=True))

    def shift(self, state: int, action: int, amount: float) -> None:
        self.corrections[state][action] += amount
