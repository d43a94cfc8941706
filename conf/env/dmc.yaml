env:
  id: mbrl/DeepMindControl-v0
  task: walker-run
  termination: never
steps: 25000  # each is two of the suite's
eval_every: 2500
algo:
  discount: 0.99  # a step is two, so this looks about as far ahead as the default
