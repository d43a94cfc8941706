"""Has an env draw itself off screen, and observes the picture."""

import os
import sys
from importlib import import_module
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mbrl.core.user_code import describe
from mbrl.envs.dmc import DeepMindControl
from mbrl.errors import InputError

SIDE = 64


def draw_off_screen() -> dict[str, str]:
    """It returns the argument that an env needs for it."""
    if sys.platform == "linux":
        # MuJoCo's default opens a window, and crashes the process where there is no display.
        os.environ.setdefault("MUJOCO_GL", "egl")
        # It loads Triton, whose LLVM crashes the process if Mesa's has been loaded before it.
        import_module("torch._dynamo")
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # for the envs that draw with pygame
    return {"render_mode": "rgb_array"}


def follow_the_body(env: Any) -> None:
    """Gymnasium 1.4's default camera stands still, and a runner soon leaves its picture."""
    if hasattr(env, "mujoco_renderer") and env.camera_name is None and env.camera_id is None:
        # A model without that camera gets -1, which is the default one.
        camera = mujoco.mj_name2id(env.model, mujoco.mjtObj.mjOBJ_CAMERA, "track")
        env.mujoco_renderer.camera_id = camera


def picture_of(env: gym.Env[Any, Any]) -> NDArray[np.uint8]:
    try:
        _take_context(env)
        picture: Any = env.render()
    except Exception as error:
        raise InputError(
            f"the env cannot draw itself ({describe(error)}); it needs a render method, and "
            "a MuJoCo env needs EGL, which is libegl1 on Debian and Ubuntu"
        ) from error
    if np.ndim(picture) != 3 or np.shape(picture)[2] != 3:
        raise InputError(
            "the env's render method gives no image [height, width, 3]; "
            'it needs render_mode="rgb_array"'
        )
    return np.asarray(picture, np.uint8)


class Pixels(gym.ObservationWrapper[NDArray[np.uint8], Any, Any]):
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        follow_the_body(bare := env.unwrapped)
        if isinstance(bare, DeepMindControl):
            _draw_cheaply(bare, bare.env.physics.model)
        elif renderer := getattr(bare, "mujoco_renderer", None):
            _draw_cheaply(renderer, renderer.model)

    def observation(self, observation: Any) -> NDArray[np.uint8]:
        picture = Image.fromarray(picture_of(self.env))
        return np.array(picture.resize((SIDE, SIDE), Image.Resampling.BOX))

    def close(self) -> None:
        _take_context(self.env)
        super().close()


def _draw_cheaply(camera: Any, model: Any) -> None:
    """Without a GPU, shadows and reflections would take five times as long as all the rest."""
    camera.width = camera.height = SIDE
    model.vis.quality.shadowsize = model.light_castshadow[:] = model.mat_reflectance[:] = 0
    model.vis.global_.offwidth = model.vis.global_.offheight = SIDE


def _take_context(env: gym.Env[Any, Any]) -> None:
    """Gymnasium draws into whichever env's OpenGL context was made last."""
    if viewer := getattr(getattr(env.unwrapped, "mujoco_renderer", None), "viewer", None):
        viewer.make_context_current()
