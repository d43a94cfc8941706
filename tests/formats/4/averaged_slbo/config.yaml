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
    reward: null
    log: null
    single: false
    history: 0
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
      kind: multi_step
      first_batches: 50
      average_rate: 0.05
      recent_share: 0.35
      recent_steps: 5000
      horizon: 2
      batches: 5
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
  run_dir: tests/formats/4/averaged_slbo
  roam: true
  algo:
    kind: slbo
    name: slbo
    discount: 0.995
    trace: 0.96
    max_kl: 0.01
    cg_iterations: 10
    cg_damping: 0.1
    fisher_share: 0.125
    entropy_bonus: 0.003
    entropy_until: null
    actor:
      width: 4
      depth: 2
      activation: tanh
      layer_norm: false
      skip: false
      output_gain: 0.1
      initial_std: 0.6
    noise_cost: 0.5
    average_rate: 0.04
    critic:
      width: 4
      depth: 2
      activation: silu
      layer_norm: true
      skip: false
      output_gain: 0.1
    critic_lr: 0.001
    critic_epochs: 2.0
    critic_batch_size: 64
    stage_steps: 25
    alternations: 2
    policy_steps: 2
    rollout:
      starts: 32
      horizon: 8
    drift:
      memory: 0.85
      spread: 0.1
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
  model.fit.kind: multi_step
  model.fit.first_batches: 50
  model.fit.average_rate: 0.05
  model.fit.recent_share: 0.35
  model.fit.horizon: 2
  model.fit.batches: 5
  search.kind: recent
  search.recent_share: 0.4
  search.recent_steps: 5000
  search.opening_share: 0.2
  search.opening_steps: 150
  algo.kind: slbo
  algo.name: slbo
  algo.discount: 0.995
  algo.trace: 0.96
  algo.max_kl: 0.01
  algo.cg_iterations: 10
  algo.cg_damping: 0.1
  algo.fisher_share: 0.125
  algo.entropy_bonus: 0.003
  algo.entropy_until: null
  algo.actor.width: 4
  algo.actor.depth: 2
  algo.actor.activation: tanh
  algo.actor.layer_norm: false
  algo.actor.skip: false
  algo.actor.output_gain: 0.1
  algo.actor.initial_std: 0.6
  algo.noise_cost: 0.5
  algo.average_rate: 0.04
  algo.critic.width: 4
  algo.critic.depth: 2
  algo.critic.activation: silu
  algo.critic.layer_norm: true
  algo.critic.skip: false
  algo.critic.output_gain: 0.1
  algo.critic_lr: 0.001
  algo.critic_epochs: 2.0
  algo.critic_batch_size: 64
  algo.stage_steps: 25
  algo.alternations: 2
  algo.policy_steps: 2
  algo.rollout.starts: 32
  algo.rollout.horizon: 8
  algo.drift.memory: 0.85
  algo.drift.spread: 0.1
log: {}
