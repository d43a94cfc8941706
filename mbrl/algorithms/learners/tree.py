"""What TreeQN and ATreeC share: the policy, and n-step learning on real steps."""

import math
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, softsign

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Carry, Metrics, Transitions
from mbrl.core.maths import returns_that_followed
from mbrl.core.optim import Adam
from mbrl.core.replay import Bookmark, Replay
from mbrl.core.settings import BatchSize, Fraction, NonNegative, Rate, Repeats, setting
from mbrl.errors import InputError
from mbrl.parts.implicit.tree import Encoder, Tree

MOST_LEAVES = 1024
MAX_NORM = 5.0
SMALLEST_BOARD = 4


class TreeConfig(AlgorithmConfig):
    uses = frozenset({"discrete"})

    depth: int = setting(2, "of the tree; 0 gives the model-free baseline", ge=0, le=10)
    width: int = setting(128, "units in a node", ge=1, le=4096)
    trace: Fraction = setting(0.8, "the weight of a node's children, beside its own value")
    batch_size: BatchSize = setting(80, "transitions in an update")
    target_steps: Repeats = setting(5, "the most real steps in a return")
    lr: Rate = setting(1e-3, "Adam's rate")
    reward_weight: NonNegative = setting(1.0, "of the tree's rewards along the real path")

    @property
    def steps_to_repay_compiling(self) -> float:
        return 1_000_000


class TreePolicy(nn.Module):
    """It scores the joint actions. A choice gets the highest score of those that include it."""

    joint: Tensor
    epsilon: Tensor

    def __init__(self, config: TreeConfig, task: Task) -> None:
        super().__init__()
        self.runtime, spec = task.runtime, task.sizes.actions
        if spec.continuous:
            raise InputError(f"algo={config.name} takes only discrete actions; use algo=dhmbpo")
        if (count := math.prod(spec.discrete)) ** max(config.depth, 1) > MOST_LEAVES:
            raise InputError(
                f"{count:,} joint actions are too many for algo={config.name} at algo.depth="
                f"{config.depth}, as a tree may have {MOST_LEAVES:,} leaves; lower the depth, or "
                "use algo=dhmbpo"
            )
        spaces = task.config.env.spaces
        assert spaces is not None
        shape = spaces.observation_shape
        is_board = len(shape) == 3 and min(shape[:2]) >= SMALLEST_BOARD and not spaces.history
        # Cells must be alike to a convolution, and a state measures each from its own origin.
        self.observation = task.observation if is_board else None
        self.encoder = Encoder(shape if is_board else (task.sizes.state,), config.width)
        self.tree = Tree(config.width, count, config.depth, config.discount, config.trace)
        choices = torch.tensor([*product(*map(range, spec.discrete))]).T
        self.register_buffer("joint", torch.cat([*map(one_hot, choices)], 1).float())
        self.register_buffer("epsilon", torch.ones(()))

    def seen(self, state: Tensor) -> Tensor:
        return self.observation(state).float() if self.observation else state

    def forward(self, state: Tensor) -> Tensor:
        scores: Tensor = self.tree(self.encoder(self.seen(state)))[0]
        return scores

    def explored(self, scores: Tensor) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        scores = self.explored(self.forward(state)) if explore else self.forward(state)
        scores = softsign(scores - scores.amax(1, keepdim=True))
        return scores[..., None].where(self.joint > 0, -1.0).amax(1), carry


class TreeAlgorithm(Algorithm):
    """Rewards and values are in the task's unit of reward."""

    policy: TreePolicy

    def __init__(
        self, config: TreeConfig, task: Task, policy: TreePolicy, **nets: nn.Module
    ) -> None:
        self.config, self.runtime, self.sizes = config, task.runtime, task.sizes
        self.policy, self.critic, self.rewards = policy, _Critic(self), task.rewards
        held = nn.ModuleDict({"policy": policy, **nets}).to(task.runtime.device)
        trained = (weight for weight in held.parameters() if weight.requires_grad)
        self.optimiser = Adam(trained, config.lr, max_norm=MAX_NORM)
        self.bookmark = Bookmark()
        self.parts = {**held, **{n: getattr(self, n) for n in ("optimiser", "rewards", "bookmark")}}
        self.update = task.runtime.kernel(self._update)

    def value(self, state: Tensor) -> Tensor:
        """The values [B] that returns end on."""
        raise NotImplementedError

    def loss(self, encoding: Tensor, scores: Tensor, action: Tensor, returns: Tensor) -> Tensor:
        raise NotImplementedError

    def strays(self, scores: Tensor, action: Tensor) -> Tensor:
        """Whether each action [B] leaves the policy that is valued. A return stops before it."""
        return torch.zeros_like(action, dtype=torch.bool)

    def watch(self, replay: Replay) -> None:
        """Follow the scales of the new steps."""
        new, scale = self.sizes.unpack(self.bookmark.unread(replay)), self.policy.encoder.scale
        if len(new.reward):
            scale.update(self.policy.seen(new.state).reshape(-1, len(scale.mean)))
            self.rewards.update(new.reward, rescale=True)

    def _update(self, rows: Tensor) -> Metrics:
        """On rows [B, W] that follow each other, in stretches of `target_steps`."""
        config, policy, steps = self.config, self.policy, self.sizes.unpack(rows)
        counts = 1 + torch.arange(len(rows), device=rows.device)
        ended = steps.ended | (counts % config.target_steps == 0)
        steps.reward = steps.reward / self.rewards.unit
        action = (self.sizes.actions.chosen(steps.action) @ policy.joint.T).argmax(1)
        scores, rewards = policy.tree(encoding := policy.encoder(policy.seen(steps.state)))
        with torch.no_grad():
            steps.truncated = (ended | self.strays(scores, action).roll(-1)).float()
            returns = n_step_returns(steps, self.value(steps.next_state), config.discount)
        loss = self.loss(encoding, scores, action, returns)
        grounding = path_error(rewards, action, steps.reward, ended)
        self.optimiser.minimise(loss + config.reward_weight * grounding)
        return {"agent/loss": loss.detach(), "model/reward_loss": grounding.detach()}


def n_step_returns(steps: Transitions, next_value: Tensor, discount: float) -> Tensor:
    """Each runs to the next row that has ended. The values in between cancel, so any will do."""
    return returns_that_followed(steps, next_value.roll(1), next_value, discount)


def path_error(predicted: list[Tensor], action: Tensor, reward: Tensor, ended: Tensor) -> Tensor:
    """The squared error of each level's reward at the node that consecutive real steps [B] took."""
    node, is_known, total = torch.zeros_like(action), torch.ones_like(ended), reward.new_zeros(())
    for ahead, level in enumerate(predicted):
        node = node * predicted[0].shape[1] + action.roll(-ahead)
        error = level.gather(1, node[:, None])[:, 0] - reward.roll(-ahead)
        total = total + (is_known * error.square()).mean()
        is_known = is_known & ~ended.roll(-ahead)
    return total


class _Critic:
    def __init__(self, algorithm: TreeAlgorithm) -> None:
        self.algorithm = algorithm

    def value(self, state: Tensor) -> Tensor:
        return self.algorithm.rewards.unit * self.algorithm.value(state)

    @torch.no_grad()
    def values_and_returns(self, recent: Transitions) -> tuple[Tensor, Tensor]:
        value, after = self.value(recent.state), self.value(recent.next_state)
        return value, returns_that_followed(recent, value, after, self.algorithm.config.discount)
