# @package _global_
# With the defaults, some seeds keep lunging and falling.
algo:
  discount: 0.995
  actor_lr: 3e-4
  entropy_per_action: -1
  actor: {width: 256}
  critic: {width: 256}
  batch_size: 256
  updates_per_step: 4
