env:
  name: motor
  id: mbrl/Motor-v0
steps: 6000
eval_every: 500
