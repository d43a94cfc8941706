import os

import pytest
import torch
import yaml
from helpers import POINT, RUNTIME, small_run

from mbrl.cli.main import main
from mbrl.cli.overrides import compose
from mbrl.core.dotted import flatten
from mbrl.training.setup import presets
from mbrl.training.setup.run_config import RunConfig

BAD_INPUT = [
    (
        ["algo=ppo"],
        "unknown algo 'ppo'; valid choices: a2c, atreec, dhmbpo, dqn, dreamer",
    ),
    (
        ["env=cheetah"],
        "unknown env 'cheetah'; valid choices: ant, box_pushing, dead_time, dmc, gym, halfcheetah",
    ),
    (["algo=1"], "unknown algo '1'"),
    (["+env=cheetah"], "unknown env 'cheetah'"),
    (["model=linear"], "unknown model 'linear'; valid choices: expectation, gaussian"),
    (["stepz=1"], "unknown key 'stepz'; valid keys: steps, warmup"),
    (["algo.lrr=1"], "algo: unknown key 'lrr'; valid keys: kind, name, discount"),
    (["+algo.lrr=1"], "algo: unknown key 'lrr'"),
    (["++model.fit.elites=1"], "model.fit: unknown key 'elites'"),
    (["algo=sac", "model=gaussian"], "algo=sac has no model"),
    (["algo=sac", "algo.rollout.horizon=2"], "algo: unknown key 'rollout'"),
    (["steps=0"], "steps=0: Input should be greater than or equal to 1"),
    (["steps=10.5"], "steps=10.5: Input should be a valid integer"),
    (["seed=-1"], "seed=-1"),
    (["seed=1,2"], "seed=1,2"),
    (["steps"], "cannot read the settings"),
    (["algo.discount=1"], "algo.discount=1: Input should be less than 1"),
    (["algo.critic_lr=nan"], "algo.critic_lr=nan"),
    (["algo.rollout.lifetime=1"], "algo.rollout: lifetime=1 should be at least every=10"),
    (["algo=mbpo_paper", "model.members=3"], "model: fit.elites=5 exceeds members=3"),
    (["runtime.precision=fp8"], "'auto', 'fp32' or 'bf16'"),
    (["runtime.threads=0"], "runtime.threads=0: should be auto, or from 1 to 1024"),
    (["runtime.device=gpu"], "runtime.device=gpu: should be auto, cpu, cuda"),
    (["runtime.device=cuda:99"], "sees no such GPU; valid choices: auto, cpu"),
    (["env.termination=cliff"], "env.termination=cliff: valid choices: learned, never"),
    (["env=gym"], "env.id needs a value"),
    (["env=gym", "env.id=Hoper-v5"], "Did you mean: `Hopper`"),
    (["env=gym", "env.id=nowhere:Robot-v0"], "No module named 'nowhere'"),
    ([*POINT, "env.kwargs.colour=red"], "unexpected keyword argument 'colour'"),
    ([*POINT, "env.kwargs.actions=text"], "is not supported: actions must be a Box"),
    ([*POINT, "env.kwargs.actions=unbounded"], "is unbounded"),
    ([*POINT, "env.kwargs.actions=float_max"], "is unbounded"),
    ([*POINT, "env.kwargs.observations=text"], "observations must be numbers"),
    ([*POINT, "env.kwargs.observations=image"], "image observations need algo=dreamer"),
    ([*POINT, "env.kwargs.observations=huge"], "from 1 to 10000"),
    (["env=humanoid", "steps=1e9", "replay_capacity=1e9"], "GB is needed for 1,000,000,000 real"),
    (["algo.rollout.starts=1e9"], "imagined transitions (lower algo.rollout.starts"),
    ([*POINT, f"run_dir={os.devnull}/run"], "cannot be written"),
]
if not torch.cuda.is_available():
    BAD_INPUT.append((["runtime.device=cuda"], "sees no such GPU; valid choices: auto, cpu"))


@pytest.mark.parametrize(("arguments", "message"), BAD_INPUT, ids=[a[-1] for a, _ in BAD_INPUT])
def test_bad_input_gets_a_short_message_and_leaves_nothing(cwd, capsys, arguments, message):
    with pytest.raises(SystemExit) as exit_info:
        main(["train", *RUNTIME, *arguments])
    error = capsys.readouterr().err
    assert exit_info.value.code == 2
    assert message in error
    assert error.count("\n") == 1
    assert not any(cwd.iterdir())


def test_scientific_notation_is_a_count():
    assert repr(compose(["steps=1e5"]).steps) == "100000"


@pytest.mark.parametrize("path", ["my runs/a=1,b(2)", "2027", "é/it's", "C:\\runs\\x"])
def test_a_run_dir_stays_text(path):
    assert compose([f"run_dir={path}"]).run_dir == path


def test_only_learning_settings_name_the_folder():
    plain = compose([]).folder()
    assert plain.match("runs/halfcheetah/mbpo-????????/seed0")
    assert compose(["steps=7", "eval_every=7", *RUNTIME]).folder() == plain
    assert compose(["seed=3"]).folder() == plain.with_name("seed3")
    for change in ["warmup=7", "algo.discount=0.5", "model.members=2", "env.kwargs.x=1"]:
        assert compose([change]).folder() != plain


@pytest.mark.parametrize("folder", ["mbpo_paper-1940268e", "sac-bfbcffcf"])
def test_the_settings_of_a_released_run_still_name_its_folder(folder):
    config = compose([f"algo={folder.partition('-')[0]}", "algo.scale_rewards=false"])
    assert config.folder().parent.name == folder


@pytest.mark.parametrize(("env", "name"), [("ant", "12208316"), ("walker", "16920ed7")])
def test_dhmbpo_keeps_its_released_folders(env, name):
    assert compose(["algo=dhmbpo", f"env={env}"]).settings_id == name


@pytest.mark.parametrize("algo", ["mbpo", "dhmbpo"])
def test_a_presets_fit_gives_way_to_the_users(algo):
    tuned = compose([f"algo={algo}", "model.fit.batches_per_step=8"]).model.fit
    assert (tuned.batches_per_step, tuned.recent_share) == (8, 0.35)
    early = compose([f"algo={algo}", "model.fit.kind=early_stopping", "model.members=7"])
    assert early.model.fit.patience == 6
    assert compose([f"algo={algo}", "model.fit.kind=multi_step"]).model.fit.batches == 40


def test_names_cannot_leave_the_runs_folder():
    assert compose(["env=gym", "env.id=../a:B/C-v0"]).folder().parts[:2] == ("runs", "___a_B_C-v0")


def test_cfg_prints_every_setting(capsys):
    main(["train", "algo=mbpo_paper", "env=ant", "--cfg", "job"])
    printed = yaml.safe_load(capsys.readouterr().out)
    assert printed["model"]["fit"]["elites"] == 5
    assert RunConfig.parse(printed) == compose(["algo=mbpo_paper", "env=ant"])


@pytest.mark.parametrize(
    "choices",
    [
        *([f"algo={algo}"] for algo in presets.choices("algo")),
        *([f"search={search}"] for search in presets.choices("search")),
        ["horizon=uncertainty", "bonus=disagreement", "noise=pink"],
    ],
)
def test_every_setting_has_a_line_of_help(choices):
    config = compose(choices)
    helps = {key: meaning for key, _, meaning in config.described()}
    assert [key for key, meaning in helps.items() if not meaning] == []
    assert helps.keys() >= {key for key in flatten(config.model_dump()) if "kwargs" not in key}


def test_help_prints_the_choices_and_each_setting_under_them(capsys):
    main(["train", "algo=dhmbpo", "--help"])
    printed = " ".join(capsys.readouterr().out.split())
    assert "noise=pink|white" in printed
    assert "algo.discount=0.996 of the reward one step later" in printed
    assert "algo.actor.width=256 units in each hidden layer" in printed


def test_a_section_that_is_partly_given_keeps_its_other_defaults():
    actor = compose(["algo=dhmbpo", "algo.actor.depth=3"]).algo.actor
    assert (actor.depth, actor.width) == (3, 256)


def test_a_setting_may_refer_to_a_presets():
    assert compose(["env=ant", "run_dir=runs/${env.name}"]).run_dir == "runs/ant"


def test_a_sweep_gives_each_seed_the_result_that_it_has_alone(cwd):
    main(["train", "-m", *small_run("seed${seed}", "seed=1,2")])
    main(["train", *small_run("alone", "seed=2")])
    first, second, alone = (
        torch.load(cwd / name / "policy.pt")["policy"]["weights"]["weights.0"]
        for name in ("seed1", "seed2", "alone")
    )
    assert torch.equal(second, alone)
    assert not torch.equal(second, first)


@pytest.mark.parametrize(
    ("task", "steps", "warmup", "updates", "entropy", "last_horizon", "lifetime", "width"),
    [
        ("inverted_pendulum", 20_000, 500, 10, -0.05, 1, 250, 200),
        ("hopper", 125_000, 5000, 20, -1, 15, 1000, 200),
        ("walker", 300_000, 5000, 20, -3, 1, 1000, 200),
        ("halfcheetah", 400_000, 5000, 40, -3, 1, 1000, 200),
        ("ant", 300_000, 5000, 20, -4, 25, 1000, 200),
        ("humanoid", 300_000, 5000, 20, -2, 25, 5000, 400),
    ],
)
def test_paper_presets(task, steps, warmup, updates, entropy, last_horizon, lifetime, width):
    config = compose(["algo=mbpo_paper", f"env={task}"])
    algo, rollout = config.algo, config.algo.rollout
    assert (config.steps, config.warmup, algo.updates_per_step) == (steps, warmup, updates)
    assert (algo.target_entropy, algo.discount, config.model.net.width) == (entropy, 0.99, width)
    assert (rollout.horizon_at(20_000), rollout.horizon_at(300_000)) == (1, last_horizon)
    assert (rollout.lifetime, rollout.starts, rollout.every) == (lifetime, 100_000, algo.fit_every)
