# @package _global_
model:
  variance: local
