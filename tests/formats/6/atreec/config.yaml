format_version: 6
settings:
  steps: 65
  warmup: 50
  eval_every: 30
  eval_episodes: 1
  log_every: 1000
  checkpoint_seconds: 60.0
  seed: 0
  replay_capacity: 10000
  runtime:
    device: cpu
    precision: fp32
    compile: false
    threads: 1
  env:
    id: CartPole-v1
    name: null
    task: null
    kwargs: {}
    termination: learned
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
  run_dir: tests/formats/6/atreec
  roam: true
  pretrain: null
  algo:
    kind: atreec
    name: atreec
    discount: 0.99
    depth: 2
    width: 4
    trace: 0.8
    batch_size: 10
    target_steps: 5
    lr: 0.001
    reward_weight: 1.0
    value_weight: 0.5
    entropy_weight: 0.1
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
  replay_capacity: 10000
  env.id: CartPole-v1
  env.name: null
  env.termination: learned
  model: null
  search: null
  algo.kind: atreec
  algo.name: atreec
  algo.discount: 0.99
  algo.depth: 2
  algo.width: 4
  algo.trace: 0.8
  algo.batch_size: 10
  algo.target_steps: 5
  algo.lr: 0.001
  algo.reward_weight: 1.0
  algo.value_weight: 0.5
  algo.entropy_weight: 0.1
log: {}
head_start: 0
