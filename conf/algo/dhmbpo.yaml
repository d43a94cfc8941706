# @package _global_
defaults:
  - override /model: gaussian
  - override /search: recent

algo:
  kind: dhmbpo
  updates_per_step: 1
  discount: 0.996
  actor: {width: 256}
  critic: {width: 256}
  actor_lr_decay: 10000
  actor_gradient_limit: 2
  actor_pessimism: 1
  target_rate: 0.02
  scale_rewards: true
  value_gain: 10
  rollout: {starts: 128, horizon: 20, lifetime: 400}
# tuned/model/dhmbpo_gaussian.yaml has the noise, which another `model` must not inherit.
model:
  net: {width: 256, depth: 3}
  batch_size: 256
  weight_decay: 0.05
  fit:
    if_continual: {batches_per_step: 1, recent_share: 0.35}
