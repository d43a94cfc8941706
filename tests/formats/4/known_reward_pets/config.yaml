format_version: 4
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
    reward: toy_envs:distance
    log: null
    single: false
    history: 2
    exogenous: []
  model:
    members: 4
    net:
      width: 4
      depth: 1
      activation: silu
      layer_norm: true
      skip: true
      output_gain: 0.1
    variance: residual
    components: 4
    noise_gain: 1.0
    loss: norm
    standardise_targets: true
    batch_size: 32
    lr: 0.002
    weight_decay: 0.1
    l2_by_layer: []
    max_gradient_norm: null
    fit:
      kind: continual
      first_batches: 50
      average_rate: 0.02
      recent_share: 0.0
      recent_steps: 5000
      batches_per_step: 2.0
    head: null
    custom: null
  search: null
  horizon: null
  bonus: null
  noise: null
  run_dir: tests/formats/4/known_reward_pets
  roam: true
  algo:
    kind: pets
    name: pets
    discount: 0.99
    planner: cem
    horizon: 3
    population: 20
    particles: 2
    iterations: 2
    spread: 0.7
    correlation: 0.8
    elite_share: 0.1
    temperature: 0.2
    fit_every: 25
resolved_runtime:
  device: cpu
  precision: fp32
  compile: false
  threads: 1
versions:
  dyna-mbrl: 0.7.0
  torch: 2.13.0+cpu
  gymnasium: 1.4.0
  mujoco: 4.2.0
  numpy: 2.4.6
origins:
- commit: 8416546-dirty
  hardware: AMD EPYC (1 thread, fp32)
learning_settings:
  warmup: 50
  replay_capacity: 1000000
  env.id: toy_envs:Point-v0
  env.name: null
  env.termination: never
  env.reward: toy_envs:distance
  env.history: 2
  model.members: 4
  model.net.width: 4
  model.net.depth: 1
  model.net.activation: silu
  model.net.layer_norm: true
  model.net.skip: true
  model.net.output_gain: 0.1
  model.variance: residual
  model.standardise_targets: true
  model.batch_size: 32
  model.lr: 0.002
  model.weight_decay: 0.1
  model.l2_by_layer: []
  model.fit.kind: continual
  model.fit.first_batches: 50
  model.fit.average_rate: 0.02
  model.fit.batches_per_step: 2.0
  search: null
  algo.kind: pets
  algo.name: pets
  algo.discount: 0.99
  algo.planner: cem
  algo.horizon: 3
  algo.population: 20
  algo.particles: 2
  algo.iterations: 2
  algo.spread: 0.7
  algo.correlation: 0.8
  algo.elite_share: 0.1
  algo.temperature: 0.2
  algo.fit_every: 25
log: {}
