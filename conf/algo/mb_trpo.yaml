# SLBO without alternation: a stage takes all its model steps, and then all its policy steps.
extends: slbo

algo:
  name: mb_trpo
  alternations: 1
  policy_steps: 10
model:
  fit: {batches: 120}
