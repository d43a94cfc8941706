env:
  name: reactor
  id: mbrl/Reactor-v0
  termination: never
steps: 6000
eval_every: 500
