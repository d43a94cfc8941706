algo: {kind: pilco}
steps: 500
warmup: 50
eval_every: 50
log_every: 25
runtime: {device: cpu, threads: 1}  # Its matrices are too small to share.
