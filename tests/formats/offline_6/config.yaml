format_version: 6
settings:
  steps: 3
  warmup: 50
  eval_every: 30
  eval_episodes: 2
  log_every: 7
  checkpoint_seconds: 60.0
  seed: 0
  replay_capacity: 1000000
  runtime:
    device: cpu
    precision: fp32
    compile: false
    threads: 1
  env:
    id: log
    name: null
    task: null
    kwargs: {}
    termination: never
    reward: null
    log: log 2f40f7e7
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
  model:
    members: 4
    net:
      width: 4
      depth: 1
      activation: silu
      layer_norm: true
      skip: true
      output_gain: 0.1
    variance: local
    components: 4
    noise_gain: 1.4
    loss: norm
    standardise_targets: true
    batch_size: 32
    lr: 0.002
    weight_decay: 0.05
    l2_by_layer: []
    max_gradient_norm: null
    fit:
      kind: continual
      first_batches: 50
      average_rate: 0.02
      recent_share: 0.0
      recent_steps: 5000
      batches_per_step: 1.0
    head: null
    custom: null
  search:
    kind: recent
    custom: null
    recent_share: 0.0
    recent_steps: 5000
    opening_share: 0.2
    opening_steps: 150
  horizon: null
  bonus: null
  noise: null
  init: null
  run_dir: tests/formats/offline_6
  roam: true
  pretrain: null
  algo:
    kind: dhmbpo
    name: dhmbpo
    discount: 0.996
    updates_per_step: 1
    batch_size: 64
    fit_every: 25
    real_fraction: 0.0
    rollout:
      every: 10
      starts: 10
      lifetime: 30
      horizon: 4
      final_horizon: null
      ramp:
      - 20000
      - 100000
    entropy_per_action: -0.5
    entropy_share: 0.4
    target_entropy: null
    actor:
      width: 4
      depth: 2
      activation: silu
      layer_norm: false
      skip: false
      output_gain: 0.1
      std: softplus
    critic:
      width: 4
      depth: 2
      activation: silu
      layer_norm: true
      skip: false
      output_gain: 0.1
    actor_lr: 0.001
    critic_lr: 0.001
    target_rate: 0.02
    average_rate: 0.002
    target_pessimism: 1.0
    actor_pessimism: 1.0
    initial_temperature: 0.1
    standardise_states: true
    scale_rewards: true
    value_gain: 10.0
    actor_lr_decay: 10000
    actor_gradient_limit: 2.0
    anchor: 0.1
    horizon: 5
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
  env.id: log
  env.name: null
  env.termination: never
  env.log: log 2f40f7e7
  model.members: 4
  model.net.width: 4
  model.net.depth: 1
  model.net.activation: silu
  model.net.layer_norm: true
  model.net.skip: true
  model.net.output_gain: 0.1
  model.variance: local
  model.noise_gain: 1.4
  model.standardise_targets: true
  model.batch_size: 32
  model.lr: 0.002
  model.weight_decay: 0.05
  model.l2_by_layer: []
  model.fit.kind: continual
  model.fit.first_batches: 50
  model.fit.average_rate: 0.02
  model.fit.batches_per_step: 1.0
  search.kind: recent
  search.recent_share: 0.0
  search.recent_steps: 5000
  search.opening_share: 0.2
  search.opening_steps: 150
  algo.kind: dhmbpo
  algo.name: dhmbpo
  algo.discount: 0.996
  algo.updates_per_step: 1
  algo.batch_size: 64
  algo.fit_every: 25
  algo.real_fraction: 0.0
  algo.rollout.every: 10
  algo.rollout.starts: 10
  algo.rollout.lifetime: 30
  algo.rollout.horizon: 4
  algo.rollout.final_horizon: null
  algo.rollout.ramp:
  - 20000
  - 100000
  algo.entropy_per_action: -0.5
  algo.target_entropy: null
  algo.actor.width: 4
  algo.actor.depth: 2
  algo.actor.activation: silu
  algo.actor.layer_norm: false
  algo.actor.skip: false
  algo.actor.output_gain: 0.1
  algo.actor.std: softplus
  algo.critic.width: 4
  algo.critic.depth: 2
  algo.critic.activation: silu
  algo.critic.layer_norm: true
  algo.critic.skip: false
  algo.critic.output_gain: 0.1
  algo.actor_lr: 0.001
  algo.critic_lr: 0.001
  algo.target_rate: 0.02
  algo.average_rate: 0.002
  algo.target_pessimism: 1.0
  algo.actor_pessimism: 1.0
  algo.initial_temperature: 0.1
  algo.standardise_states: true
  algo.scale_rewards: true
  algo.value_gain: 10.0
  algo.actor_lr_decay: 10000
  algo.actor_gradient_limit: 2.0
  algo.horizon: 5
log:
  transitions: 65
  digest: 2f40f7e7
head_start: 0
