algo: {kind: treeqn}
steps: 400000
warmup: 1600
eval_every: 20000
log_every: 4000
replay_capacity: 10000  # It learns from the latest steps alone.
