# Bayesian optimisation with Optuna's Gaussian process. Where a setting is auto, a stored search keeps its own.
_target_: hydra_plugins.roadsweep_sweeper.sweepers.GpSweeper

params: null # {override key: choice(…), range(…), interval(…) or tag(log, …)}; the command line's replaces it
conditions: null # when a parameter matters: {model.maps3: "model.layers >= 3"}

n_trials: 25 # in each study, in all: raise it to extend a finished search
timeout: null # DD:HH:MM:SS for the whole search, with its confirmation
n_initial: auto # Latin-hypercube points: 10 with pruner=leader, but at most half the trials; else 5
enqueue: null # points to train first: [{optimizer.lr: 0.001}]
warm_start: null # the folder of an earlier sweep to learn from

sampler: gp # gp, tpe or random; a list gives a study for each
acquisition: lcb # the GP's: lcb, ei or mpi; a list gives a study for each
study_seeds: null # a list gives a study for each; null is the training seed
n_jobs: null # trials of a study at a time; null is 1, or enough to fill joblib's processes
asynchronous: auto # true; with false, a parallel search waits for the end of each round

pruner: auto # leader, quartile, median or none; auto is leader, or quartile where docs/sweeps.md says
pruner_warmup: auto # validations that are never pruned; leader first judges after a tenth of them, the others spare 2

objectives: null # null is the monitored metric; several give a Pareto front: [val/mse, model/latency_ms]
limits: null # the worst values that the winner may have: {model/parameters: 50000}

confirm: auto # fresh seeds for the leaders and the default config, which choose the winner: 3; 0 is off
leaders: auto # how many of the best trials are confirmed: 2
train_default: true # also train the config with nothing swept, for the report to compare with
retrain: false # train the winner again on training + validation, and test it once
