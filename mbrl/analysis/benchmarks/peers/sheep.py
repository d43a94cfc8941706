"""SheepRL's DreamerV3 on an env's rendering, with the sizes of our run."""

import os
import sys

from turns import orders


def overrides() -> dict[str, object]:
    ours = {key.removeprefix("algo."): value for key, value in orders()["settings"].items()}
    model = {
        "recurrent_model.recurrent_state_size": ours["net.memory"],
        "transition_model.hidden_size": ours["net.width"],
        "representation_model.hidden_size": ours["net.width"],
        "stochastic_size": ours["net.variables"],
        "discrete_size": ours["net.classes"],
        # It has one more convolution, before three with our channels.
        "encoder.cnn_channels_multiplier": ours["net.channels"] // 2,
    }
    return {f"algo.world_model.{key}": value for key, value in model.items()} | {
        **{"exp": "dreamer_v3", "env": "gym", "env.id": orders()["env_id"], "env.num_envs": 1},
        **{"env.sync_env": True, "env.capture_video": False, "metric.log_level": 0},
        "env.wrapper._target_": "counted_env.CountedEnv",
        "algo.dense_units": ours["net.width"],
        "algo.mlp_layers": 2,
        "algo.horizon": ours["horizon"],
        "algo.per_rank_batch_size": ours["batch_size"],
        "algo.per_rank_sequence_length": ours["length"],
        "algo.replay_ratio": 1 / ours["update_every"],
        "algo.learning_starts": orders()["warmup"],
        **{"buffer.size": 20_000, "buffer.memmap": False, "num_threads": orders()["threads"]},
        "fabric.accelerator": orders()["device"].partition(":")[0],
    }


if __name__ == "__main__":
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    sys.argv[1:] = [f"{key}={value}" for key, value in overrides().items()]
    from sheeprl.cli import run

    run()
