# The paper's widths, for a pole of 0.5 m. Those of the speeds favour stopping over passing through.
algo:
  angles: [3]
  target: [0, 0, 0, 3.14159]
  widths: [0.25, 1.5, 3, 0.5]
