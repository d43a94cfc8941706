env:
  name: swing_up
  id: mbrl/CartPoleSwingUp-v0
  termination: never
steps: 201  # 20 s, and what is learned from them
warmup: 25
eval_every: 25
log_every: 25
