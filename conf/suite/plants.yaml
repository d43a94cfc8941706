# Regulation, beside each plant's classical controller in eval/baseline_return.
seeds: [100, 101, 102]
settings: [eval_episodes=10]
grids:
  - envs: [stable_plant, unstable_plant, reactor, motor, dead_time]
    algos:
      dhmbpo: {ms_per_step: 75}
