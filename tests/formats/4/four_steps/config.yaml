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
    kwargs:
      cliff: 0.8
    termination: learned
    reward: toy_envs:distance
    log: null
    single: false
    history: 2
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
      recent_share: 0.35
      recent_steps: 5000
      batches_per_step: 1.0
    head: null
    custom: null
  search:
    kind: recent
    custom: null
    recent_share: 0.4
    recent_steps: 5000
    opening_share: 0.2
    opening_steps: 150
  horizon: null
  bonus: null
  noise: null
  run_dir: tests/formats/4/four_steps
  roam: true
  algo:
    kind: mbpo
    name: mbpo
    discount: 0.995
    updates_per_step: 3
    batch_size: 64
    fit_every: 25
    real_fraction: 0.125
    rollout:
      every: 10
      starts: 10
      lifetime: 30
      horizon: 6
      final_horizon: null
      ramp:
      - 20000
      - 100000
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
    target_rate: 0.01
    average_rate: 0.002
    target_pessimism: 1.0
    actor_pessimism: 1.0
    initial_temperature: 0.1
    entropy_per_action: -0.5
    target_entropy: null
    standardise_states: true
    scale_rewards: true
    value_gain: 10.0
    actor_lr_decay: 30000
    actor_gradient_limit: 2.0
    actor_every: 2
    target_steps: 4
    pair_weight: 100.0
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
- commit: cc43f00-dirty
  hardware: AMD EPYC (1 thread, fp32)
learning_settings:
  warmup: 50
  replay_capacity: 1000000
  env.id: toy_envs:Point-v0
  env.name: null
  env.kwargs.cliff: 0.8
  env.termination: learned
  env.reward: toy_envs:distance
  env.history: 2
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
  model.fit.recent_share: 0.35
  model.fit.batches_per_step: 1.0
  search.kind: recent
  search.recent_share: 0.4
  search.recent_steps: 5000
  search.opening_share: 0.2
  search.opening_steps: 150
  algo.kind: mbpo
  algo.name: mbpo
  algo.discount: 0.995
  algo.updates_per_step: 3
  algo.batch_size: 64
  algo.fit_every: 25
  algo.real_fraction: 0.125
  algo.rollout.every: 10
  algo.rollout.starts: 10
  algo.rollout.lifetime: 30
  algo.rollout.horizon: 6
  algo.rollout.final_horizon: null
  algo.rollout.ramp:
  - 20000
  - 100000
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
  algo.target_rate: 0.01
  algo.average_rate: 0.002
  algo.target_pessimism: 1.0
  algo.actor_pessimism: 1.0
  algo.initial_temperature: 0.1
  algo.entropy_per_action: -0.5
  algo.target_entropy: null
  algo.standardise_states: true
  algo.scale_rewards: true
  algo.value_gain: 10.0
  algo.actor_lr_decay: 30000
  algo.actor_gradient_limit: 2.0
  algo.actor_every: 2
  algo.target_steps: 4
  algo.pair_weight: 100.0
log: {}
