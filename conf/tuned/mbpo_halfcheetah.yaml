# @package _global_
# It never falls, so looking further ahead and a slowing actor only delay its gait.
algo:
  discount: 0.99
  target_steps: 1
  actor_lr_decay: null
  rollout: {starts: 400, horizon: 10}
