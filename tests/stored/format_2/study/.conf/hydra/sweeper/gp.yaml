# Bayesian optimisation with Optuna's Gaussian process.
_target_: hydra_plugins.roadsweep_sweeper.sweepers.GpSweeper

params: null # {override key: choice(…), range(…), interval(…) or tag(log, …)}; the command line's replaces it
conditions: null # when a parameter matters: {model.maps3: "model.layers >= 3"}

n_trials: 25 # in each study, in all: raise it to extend a finished search
n_initial: 5 # Latin-hypercube points, never pruned
n_jobs: null # points that a study suggests at a time; null is 1, or enough to fill joblib's processes
acquisition: lcb # lcb, ei or mpi; a list gives a study for each
study_seeds: null # a list gives a study for each; null is the training seed

pruner: quartile # quartile, median or none: how well a trial must keep up with the complete ones
pruner_warmup: 2 # validations that are never pruned

objectives: null # null is the monitored metric; several give a Pareto front: [val/mse, model/latency_ms]
limits: null # the worst values that the winner may have: {model/parameters: 50000}

train_default: true # also train the config with nothing swept, for the report to compare with
retrain: false # train the winner again on training + validation, and test it once
