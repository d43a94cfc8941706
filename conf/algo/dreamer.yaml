algo: {kind: dreamer}
warmup: 1000
replay_capacity: 200000  # 2.5 GB of 64 by 64 frames
