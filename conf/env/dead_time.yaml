env:
  name: dead_time
  id: mbrl/DeadTime-v0
  termination: never
  history: 4
steps: 6000
eval_every: 500
