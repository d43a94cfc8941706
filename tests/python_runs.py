"""The tiny runs of `helpers`, through the Python API."""

import yaml
from helpers import RUNTIME, SHORT, SMALL, TREES, checkpoint

import mbrl
from mbrl.experience.envs.spaces import Spaces


def small_settings(algo="mbpo"):
    pairs = (override.split("=", 1) for override in [*(SMALL | TREES)[algo], *RUNTIME, *SHORT])
    return {key: yaml.safe_load(value) for key, value in pairs if key != "algo"}


def train(env, settings=(), algo="mbpo", **arguments):
    return mbrl.train(env, algo, settings=small_settings(algo) | dict(settings), **arguments)


def real_steps(run_dir):
    saved = checkpoint(run_dir)
    sizes = Spaces.from_export(saved["spaces"]).sizes
    return sizes.unpack(saved["replay"]["rows"])
