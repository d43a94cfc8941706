extends: treeqn
algo: {kind: atreec}
