# @package _global_
defaults:
  - override /model: gaussian
  - override /search: recent

algo:
  kind: mbpo
  discount: 0.995
  target_steps: 4
  actor_lr_decay: 40000
  actor_gradient_limit: 2
  scale_rewards: true
  rollout: {starts: 200, horizon: 20}
# tuned/model/mbpo_gaussian.yaml has the variance, which another `model` must not inherit.
model:
  net: {width: 256, depth: 3}
  batch_size: 256
  weight_decay: 0.05
  fit:
    if_continual: {first_batches: 500, batches_per_step: 0.5, recent_share: 0.35}
