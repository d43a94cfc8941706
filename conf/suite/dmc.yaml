# DeepMind Control at 50,000 of its steps.
seeds: [100, 101, 102]
settings: [eval_episodes=10]
grids:
  - envs:
      - dmc/acrobot-swingup
      - dmc/cartpole-swingup-sparse
      - dmc/cheetah-run
      - dmc/finger-spin
      - dmc/finger-turn-hard
      - dmc/hopper-hop
      - dmc/quadruped-walk
      - dmc/walker-run
    algos:
      dhmbpo: {ms_per_step: 75}
