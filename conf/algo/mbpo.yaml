# @package _global_
defaults:
  - override /model: gaussian
  - override /search: uniform

algo:
  kind: mbpo
  scale_rewards: true
