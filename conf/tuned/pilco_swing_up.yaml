# The paper's cost, but for its cross term: the pole is 0.5 m long.
algo:
  angles: [3]
  target: [0, 0, 0, 3.14159]
  widths: [0.25, null, null, 0.5]
