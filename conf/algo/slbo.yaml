steps: 200000
eval_every: 10000
log_every: 1000
algo: {kind: slbo}
model:
  noise_gain: 1.4
  batch_size: 128
  fit: {kind: multi_step, batches: 24}
