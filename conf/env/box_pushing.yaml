env:
  name: box_pushing
  id: mbrl/BoxPushing-v0
  copies: 16
eval_episodes: 100
