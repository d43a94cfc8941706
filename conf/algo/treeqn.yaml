algo: {kind: treeqn}
steps: 200000
warmup: 1600
eval_every: 20000
log_every: 4000
replay_capacity: 100000
