# @package _global_
defaults:
  - override /model: gaussian
  - override /search: uniform

algo:
  kind: mbpo
  discount: 0.995
  target_steps: 4
  scale_rewards: true
  rollout: {starts: 200, horizon: 20}
