format_version: 6
settings:
  steps: 65
  warmup: 50
  eval_every: 30
  eval_episodes: 1
  log_every: 1000
  checkpoint_seconds: 60.0
  seed: 0
  replay_capacity: 1000000
  runtime:
    device: cpu
    precision: fp32
    compile: false
    threads: 1
  env:
    id: toy_envs:Point-v0
    name: null
    task: null
    kwargs: {}
    termination: never
    reward: null
    log: null
    single: false
    copies: 1
    processes: false
    pixels: false
    history: 0
    exogenous: []
    labels: []
    baseline: null
    dither: null
    cost: null
    cost_limit: null
    max_action_change: null
    integral_action: false
  model: null
  search: null
  horizon: null
  bonus: null
  noise: null
  init: null
  run_dir: tests/formats/6/pilco
  roam: true
  pretrain: null
  algo:
    kind: pilco
    name: pilco
    discount: 0.999
    horizon: 3
    fit_every: 25
    evaluations: 3
    points: 20
    bases: 4
    angles: []
    target: []
    widths: []
resolved_runtime:
  device: cpu
  precision: fp32
  compile: false
  threads: 1
versions:
  dyna-mbrl: 0.9.0
  torch: 2.13.0
  gymnasium: 1.4.0
  mujoco: 4.2.0
  numpy: 2.6.0
origins:
- commit: f28d028-dirty
  hardware: AMD EPYC (1 thread, fp32)
learning_settings:
  warmup: 50
  replay_capacity: 1000000
  env.id: toy_envs:Point-v0
  env.name: null
  env.termination: never
  model: null
  search: null
  algo.kind: pilco
  algo.name: pilco
  algo.discount: 0.999
  algo.horizon: 3
  algo.fit_every: 25
  algo.evaluations: 3
  algo.points: 20
  algo.bases: 4
  algo.angles: []
  algo.target: []
  algo.widths: []
log: {}
head_start: 0
