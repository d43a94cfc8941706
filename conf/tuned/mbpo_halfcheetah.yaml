# @package _global_
# Its steps are long and it never falls, so it has little to gain from looking further ahead.
algo:
  discount: 0.99
  target_steps: 1
  rollout: {starts: 400, horizon: 10}
