# The settings of Luo et al. 2019.
choices: {model: expectation, search: initial}

steps: 1000000
warmup: 10000
eval_every: 10000
log_every: 10000
replay_capacity: 200000
env:
  kwargs: {max_episode_steps: 500}
algo:
  kind: slbo
  name: slbo_paper
  discount: 0.99
  trace: 0.95
  stage_steps: 10000
  alternations: 20
  policy_steps: 40
  rollout: {starts: 8, horizon: 500}
  drift: {memory: 0.85, spread: 0.3}
  entropy_bonus: 0.005
  entropy_until: 500000
  fisher_share: 1
  actor: {width: 32, initial_std: 1}
  noise_cost: null
  average_rate: 1
  critic: {width: 64, activation: tanh, layer_norm: false}
  critic_epochs: 5
  critic_batch_size: 64
model:
  members: 1
  net: {width: 500, depth: 2, activation: relu, layer_norm: false, skip: false, output_gain: 1}
  batch_size: 128
  lr: 1e-3
  weight_decay: 0
  l2_by_layer: [1e-5, 1e-5, 1e-5]
  max_gradient_norm: 2
  fit:
    kind: multi_step
    horizon: 2
    first_batches: 100
    batches: 100
    average_rate: 1
    recent_share: 0
