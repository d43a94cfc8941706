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
    termination: learned
    reward: null
    log: null
    single: false
    history: 0
    exogenous: []
  model: null
  search: null
  horizon: null
  bonus: null
  noise: null
  run_dir: tests/formats/4/scaled_sac
  roam: true
  algo:
    kind: sac
    name: sac
    discount: 0.99
    updates_per_step: 1
    batch_size: 64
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
    actor_lr: 0.0003
    critic_lr: 0.001
    target_rate: 0.005
    average_rate: 0.01
    target_pessimism: 1.0
    actor_pessimism: 0.0
    initial_temperature: 0.1
    entropy_per_action: -1.0
    target_entropy: null
    standardise_states: true
    scale_rewards: true
    value_gain: 1.0
    actor_lr_decay: null
    actor_gradient_limit: null
    actor_every: 1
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
  env.termination: learned
  model: null
  search: null
  algo.kind: sac
  algo.name: sac
  algo.discount: 0.99
  algo.updates_per_step: 1
  algo.batch_size: 64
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
  algo.actor_lr: 0.0003
  algo.critic_lr: 0.001
  algo.target_rate: 0.005
  algo.average_rate: 0.01
  algo.target_pessimism: 1.0
  algo.actor_pessimism: 0.0
  algo.initial_temperature: 0.1
  algo.entropy_per_action: -1.0
  algo.target_entropy: null
  algo.standardise_states: true
  algo.scale_rewards: true
  algo.actor_every: 1
log: {}
