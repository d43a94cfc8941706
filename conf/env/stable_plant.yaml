env:
  name: stable_plant
  id: mbrl/LinearPlant-v0
  termination: never
  kwargs: {radius: 0.95, draw: 102}
steps: 6000
eval_every: 500
