"""Records an env's first episode as an MP4 file, with no display."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import imageio.v2 as imageio

from mbrl.errors import InputError
from mbrl.experience.envs.config import EnvConfig
from mbrl.experience.envs.pixels import draw_off_screen, follow_the_body, picture_of

HIGHEST_FRAME_RATE = 32  # Without a GPU, a frame costs as much as hundreds of steps.


def rendering(config: EnvConfig) -> EnvConfig:
    """The same env, drawing off screen."""
    if not find_spec("imageio_ffmpeg"):
        raise InputError("a video needs `pip install '.[video]'` in the clone")
    return config.model_copy(update={"kwargs": config.kwargs | draw_off_screen()})


class FirstEpisodeVideo(gym.Wrapper[Any, Any, Any, Any]):
    """It plays at the env's own speed. Frames go straight to the file, which `close` finishes."""

    def __init__(self, env: gym.Env[Any, Any], path: Path) -> None:
        super().__init__(env)
        rate = env.metadata.get("render_fps") or HIGHEST_FRAME_RATE
        self.every = math.ceil(rate / HIGHEST_FRAME_RATE)
        self.writer = imageio.get_writer(path, fps=rate / self.every, macro_block_size=2)
        self.episodes = self.steps = 0
        follow_the_body(env.unwrapped)

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        start = self.env.reset(**arguments)
        self.episodes += 1
        self._record()
        return start

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        outcome = self.env.step(action)
        self.steps += 1
        if self.steps % self.every == 0:
            self._record()
        return outcome

    def close(self) -> None:
        self.writer.close()
        self.env.close()

    def _record(self) -> None:
        if self.episodes <= 1:
            self.writer.append_data(picture_of(self.env))
