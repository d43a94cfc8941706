extends: treeqn
algo: {kind: atreec}
replay_capacity: 10000  # It learns from the latest steps alone.
