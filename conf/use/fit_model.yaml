# What `mbrl.fit_model` starts from, in place of an algorithm's preset.
model:
  net: {width: 128, depth: 4}
  variance: residual
  batch_size: 128
  weight_decay: 0.1
  max_gradient_norm: 1
  fit: {kind: free_run, first_batches: 3000}
