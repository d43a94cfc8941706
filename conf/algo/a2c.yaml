# ATreeC without its tree.
extends: atreec
algo: {name: a2c, depth: 0}
