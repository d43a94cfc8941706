"""Who races whom in the speed benchmark, and on what."""

from typing import NamedTuple

TASKS = {
    "pendulum": ("env=pendulum",),
    "halfcheetah": ("env=halfcheetah",),
    # With all of its 348 observations.
    "humanoid": (
        "env=humanoid",
        *(
            f"env.kwargs.include_{part}_in_observation=true"
            for part in ("cfrc_ext", "cinert", "cvel", "qfrc_actuator")
        ),
    ),
}
WARMUP = 5000  # mbrl-lib's


class Pace(NamedTuple):
    steps: int
    """To time, by default."""
    period: int
    """The steps after which its work repeats. Only whole periods are timed."""
    delay: int = 0
    """The steps after the warm-up before it has done each kind of work."""


class Ours(NamedTuple):
    name: str
    pace: Pace
    overrides: tuple[str, ...]
    work: str = "train"


class Peer(NamedTuple):
    name: str
    """That of its distribution."""
    pace: Pace
    script: str
    work: str


class Race(NamedTuple):
    ours: tuple[Ours, ...]
    peers: tuple[Peer, ...] = ()
    tasks: tuple[str, ...] = tuple(TASKS)


# From mbrl-lib 0.2.0's mbpo_halfcheetah.yaml, where it differs from the paper.
MBRL_LIB_SETTINGS = (
    "algo=mbpo_paper",
    "algo.actor.width=512",
    "algo.critic.width=512",
    "algo.updates_per_step=10",
    "algo.real_fraction=0",
    "algo.initial_temperature=0.2",
    "algo.target_entropy=-1",
    "model.fit.patience=5",
)
PLAIN_SAC = (
    "algo=sac",
    *("algo.actor.activation=relu", "algo.critic.activation=relu", "algo.critic.layer_norm=false"),
)
# A model like mbrl-lib's, which is fitted once only, so that planning is all that is timed.
PLANNING = (
    "algo=pets",
    "algo.fit_every=1000000000",
    "model.fit.first_batches=1",
    "model.variance=predicted",
    "model.net.layer_norm=false",
    "model.net.skip=false",
)
LARGE_PLANNING = (
    *PLANNING,
    *("model.members=5", "model.net.width=200", "model.net.depth=4"),
    *("algo.population=100", "algo.particles=5", "algo.horizon=15"),
)

MBPO = Ours("mbpo", Pace(1000, 100), ("algo=mbpo",))
DHMBPO = Ours("dhmbpo", Pace(1000, 100), ("algo=dhmbpo",))
SAC, TRPO, PREDICT = Pace(1500, 5), Pace(10_000, 1000, delay=1000), Pace(5000, 5)
PLAN, PLAN_LARGE = Pace(500, 5), Pace(100, 5)
DREAMER, PIXELS = Pace(50, 5), ("algo=dreamer", "env.pixels=true", "algo.first_updates=0")
RACES = {
    "mbrl_lib": Race(
        (Ours("mbpo at mbrl-lib's settings", Pace(250, 250), MBRL_LIB_SETTINGS), MBPO, DHMBPO),
        (Peer("mbrl", Pace(250, 250, delay=250), "mbrl_lib", "train"),),
        ("halfcheetah",),
    ),
    "mbpo": Race((MBPO,)),
    "dhmbpo": Race((DHMBPO,)),
    "slbo": Race((Ours("slbo", Pace(2000, 2000), ("algo=slbo",)),)),
    "pets": Race((Ours("pets", Pace(500, 50), ("algo=pets",)),)),
    "sac": Race(
        (Ours("sac", SAC, ("algo=sac",)), Ours("sac with the peers' networks", SAC, PLAIN_SAC)),
        (
            Peer("stable-baselines3", SAC, "baselines", "sac"),
            Peer("sbx-rl", SAC, "baselines", "jax_sac"),
        ),
    ),
    "trpo": Race(
        (Ours("trpo", TRPO, ("algo=trpo",)),), (Peer("sb3-contrib", TRPO, "baselines", "trpo"),)
    ),
    "plan": Race((Ours("plan", PLAN, PLANNING),), (Peer("mbrl", PLAN, "mbrl_lib", "plan"),)),
    "plan_large": Race(
        (Ours("plan_large", PLAN_LARGE, LARGE_PLANNING),),
        (Peer("mbrl", PLAN_LARGE, "mbrl_lib", "plan"),),
        ("halfcheetah",),
    ),
    "dreamer": Race(
        (
            Ours("dreamer, imagining from every state", DREAMER, (*PIXELS, "algo.starts=576")),
            Ours("dreamer", DREAMER, PIXELS),
        ),
        (Peer("sheeprl", DREAMER, "sheep", "train"),),
        ("pendulum",),
    ),
    "predict": Race(
        (Ours("predict", PREDICT, ("algo=sac", "runtime.compile=false"), "predict"),),
        (Peer("stable-baselines3", PREDICT, "baselines", "predict"),),
    ),
}
