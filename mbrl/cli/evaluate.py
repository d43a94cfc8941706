"""`mbrl evaluate`: scores a run's policy on episodes that the run never saw."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from mbrl.api.agent import load
from mbrl.api.stored_settings import stored_env
from mbrl.cli.run_options import parse_and_allow, play_parser
from mbrl.core.files import storage
from mbrl.errors import InputError
from mbrl.experience.envs.config import EnvConfig
from mbrl.experience.envs.video import FirstEpisodeVideo, rendering
from mbrl.training.loop.evaluation import Evaluator
from mbrl.training.loop.seeds import Purpose, episode_seed

MOST_EPISODES = 10_000
CPU = torch.device("cpu")


def main(argv: list[str]) -> None:
    parser = play_parser("evaluate", __doc__)
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--play", action="store_true", help="step the env of an env.single run")
    parser.add_argument("--video", type=Path, metavar="MP4", help="record the first episode")
    options = parse_and_allow(parser, argv)
    if not 1 <= options.episodes <= MOST_EPISODES or options.seed < 0:
        parser.error(f"--episodes should be from 1 to {MOST_EPISODES}, and --seed at least 0")
    if options.video and options.video.suffix != ".mp4":
        parser.error("--video should name a file that ends in .mp4")

    agent = load(options.run_dir.path, trust_code=options.trust_code)
    env = stored_env(options.run_dir, options.env_id, trust_code=options.trust_code)
    if env.single and not options.play:
        raise InputError(
            "the run has env.single=true, so its env may be a real system; to reset it and send it "
            f"the policy's actions for --episodes={options.episodes}, pass --play"
        )
    seeds = [
        episode_seed(options.seed, Purpose.FINAL_EVALUATION, episode)
        for episode in range(options.episodes)
    ]
    torch.set_num_threads(1)
    with (
        _filming(env, seeds, options.video)
        if options.video
        else closing(Evaluator(env, seeds, CPU))
    ) as evaluator:
        scores = evaluator(agent.policy)
    if options.json:
        print(json.dumps({"step": agent.step, "episodes": options.episodes, **scores}))
        return
    print(
        f"{env.id} after {agent.step} steps: return {scores['eval/return']:.1f} "
        f"(standard deviation {scores['eval/return_std']:.1f}) over {options.episodes} "
        f"episodes of {scores['eval/length']:.0f} steps on average"
    )
    for name in sorted(scores.keys() & {"eval/success", "eval/cost", "eval/bad_readings"}):
        print(f"{name}: {scores[name]:.3g}")
    if options.video:
        print(f"Wrote {options.video}.")


@contextmanager
def _filming(env: EnvConfig, seeds: list[int], path: Path) -> Iterator[Evaluator]:
    """ffmpeg writes to a draft, so that only a whole video takes the place of `path`."""
    env = rendering(env)
    with storage.output(path.expanduser()) as file, TemporaryDirectory() as folder:
        try:
            evaluator = Evaluator(env, seeds, CPU)
        except InputError as error:
            raise InputError(f"for a video, the env is made with render_mode: {error}") from error
        draft, first = Path(folder, "video.mp4"), evaluator.envs[0]
        with closing(evaluator):
            first.gym_env = FirstEpisodeVideo(first.gym_env, draft)
            yield evaluator
        file.write(draft.read_bytes())
