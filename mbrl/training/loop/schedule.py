"""How long a run lasts, and how often it reports."""

from pydantic import PrivateAttr

from mbrl.core.settings import Count, NonNegative, Settings, setting


class Schedule(Settings):
    steps: Count = setting(50_000, "real steps, with the warm-up; 1e5 works")
    warmup: int = setting(2000, "steps of random actions, less any logged ones", ge=2, le=10**9)
    eval_every: Count = setting(1000, "real steps between evaluations")
    eval_episodes: int = setting(5, "episodes in an evaluation", ge=1, le=10_000)
    log_every: Count = setting(250, "real steps between rows of metrics")
    checkpoint_seconds: NonNegative = setting(60.0, "between checkpoints; more if saving is slow")
    _logged_steps: int = PrivateAttr(0)

    @property
    def logged_steps(self) -> int:
        return self._logged_steps

    @property
    def random_steps(self) -> int:
        """The real steps before learning. Logged ones count towards the warm-up."""
        return max(0, self.warmup - self._logged_steps)

    def evaluates_at(self, step: int) -> bool:
        # The policy does not change during the warm-up, so it is not scored there.
        return step == self.steps or (step % self.eval_every == 0 and step >= self.random_steps)

    def logs_at(self, step: int) -> bool:
        return step % self.log_every == 0 or self.evaluates_at(step)
