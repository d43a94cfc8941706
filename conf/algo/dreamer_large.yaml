# For a GPU.
extends: dreamer

algo:
  name: dreamer_large
  net: {memory: 1024, width: 512, variables: 32, classes: 32, channels: 48}
  actor: {width: 512}
  batch_size: 32
  starts: 1024
  update_every: 4
  model_lr: 5e-4
  actor_lr: 1e-4
  critic_lr: 3e-4
