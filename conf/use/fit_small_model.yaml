# For a plant with few observations. Without LayerNorm, a network stays near linear beyond its data.
extends: fit_model

model:
  net: {width: 64, depth: 2, layer_norm: false}
  weight_decay: 0.01
