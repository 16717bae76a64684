# @package _global_
# Riboni et al.'s comparison of acquisition functions: 30 searches, of which each seed's three share their start.
defaults:
  - st_lstm_bo
  - _self_

hydra:
  sweeper:
    acquisition: [lcb, ei, mpi]
    study_seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
