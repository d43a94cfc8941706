# @package _global_
# Its steps are long and it never falls, so looking further ahead only adds noise to the targets.
algo:
  discount: 0.99
  target_steps: 1
