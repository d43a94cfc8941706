env:
  name: unstable_plant
  id: mbrl/LinearPlant-v0
  termination: never
  kwargs: {radius: 1.05, draw: 101}
steps: 6000
eval_every: 500
