# No env: learning on env.log alone, as mbrl.train_offline and `mbrl offline` do.
env: {id: log}
