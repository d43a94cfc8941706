# n-step DQN: TreeQN without its tree.
extends: treeqn
algo: {name: dqn, depth: 0}
