env:
  name: stable_plant
  id: mbrl/LinearPlant-v0
  termination: never
  kwargs: {radius: 0.95, draw: 100}
steps: 6000
eval_every: 500
