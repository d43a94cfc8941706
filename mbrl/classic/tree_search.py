"""Monte Carlo tree search by UCT (Kocsis and Szepesvari 2006).

There are two departures. Paths that reach the same state at the same depth share a node, so that
chance outcomes do not split the statistics. Backups use each child's current best value, as in
MaxUCT (Keller and Helmert 2013), so that poor early returns do not linger in a mean.
"""

import math
from collections import Counter, defaultdict
from random import Random

from mbrl.classic.checks import check_count, check_discount, check_number
from mbrl.classic.models import Model
from mbrl.errors import InputError


class _Node:
    def __init__(self, actions: list[int]) -> None:
        self._untried = list(actions)
        self.values: dict[int, float] = {}
        self.best = 0.0
        self._visits: Counter[int] = Counter()
        self._rewards: dict[int, float] = defaultdict(float)
        self._children: dict[int, Counter[_Node]] = defaultdict(Counter)

    def select(self, exploration: float, random: Random) -> int:
        """An untried action if there is one, or else that with the highest upper bound."""
        if self._untried:
            return self._untried.pop(random.randrange(len(self._untried)))
        width = exploration * math.sqrt(math.log(self._visits.total()))
        return max(
            self.values,
            key=lambda action: self.values[action] + width / self._visits[action] ** 0.5,
        )

    def record(self, action: int, reward: float, child: _Node | None, discount: float) -> None:
        self._visits[action] += 1
        self._rewards[action] += reward
        if child:
            self._children[action][child] += 1
        later = sum(count * node.best for node, count in self._children[action].items())
        self.values[action] = (self._rewards[action] + discount * later) / self._visits[action]
        self.best = max(self.values.values())


class TreeSearch:
    """Plans each decision afresh. Set `exploration` to about twice the range of the returns."""

    def __init__(
        self,
        model: Model,
        discount: float,
        *,
        simulations: int = 1000,
        horizon: int = 50,
        exploration: float = 2.0,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.discount = check_discount(discount)
        self.simulations = check_count("simulations", simulations, 1)
        self.horizon = check_count("horizon", horizon, 1)
        self.exploration = check_number("exploration", exploration, 0)
        self._random = Random(check_count("seed", seed))

    def action_values(self, state: int) -> dict[int, float]:
        """The estimated value of each action that the search tried."""
        if not self.model.actions[state]:
            raise InputError(f"the model knows no action in state {state}")
        tree: dict[tuple[int, int], _Node] = {}
        for _ in range(self.simulations):
            self._simulate(state, tree)
        return tree[state, 0].values

    def act(self, state: int) -> int:
        values = self.action_values(state)
        return max(values, key=values.__getitem__)

    def _simulate(self, state: int, tree: dict[tuple[int, int], _Node]) -> None:
        """Descend the tree, add one node, roll out from it, and back the values up."""
        path: list[tuple[_Node, int, float]] = []
        for depth in range(self.horizon):
            if not self.model.actions[state]:  # a learned model knows nothing beyond here
                break
            if is_new := (state, depth) not in tree:
                tree[state, depth] = _Node(self.model.actions[state])
            node = tree[state, depth]
            action = node.select(self.exploration, self._random)
            reward, state, terminated = self.model.sample(state, action, self._random)
            if is_new and not terminated:
                reward += self.discount * self._roll_out(state, self.horizon - depth - 1)
            path.append((node, action, reward))
            if is_new or terminated:
                break
        child = None
        for node, action, reward in reversed(path):
            node.record(action, reward, child, self.discount)
            child = node

    def _roll_out(self, state: int, steps: int) -> float:
        """The discounted return of random actions."""
        total = 0.0
        for step in range(steps):
            if not (actions := self.model.actions[state]):
                break
            action = self._random.choice(actions)
            reward, state, terminated = self.model.sample(state, action, self._random)
            total += self.discount**step * reward
            if terminated:
                break
        return total
