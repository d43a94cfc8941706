env:
  name: swing_up
  id: mbrl/CartPoleSwingUp-v0
  termination: never
steps: 200  # 20 s
warmup: 25
eval_every: 25
log_every: 25
