# A log has no recent steps, and nothing corrects a model that a long rollout has led astray.
algo:
  rollout: {horizon: 4}
model:
  fit: {recent_share: 0}
search: {recent_share: 0}
