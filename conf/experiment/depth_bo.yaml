# @package _global_
# Our search over the grid's two weights as continuous values, beyond its edges, with as many trials as it has cells.
defaults:
  - override /model: vgg_aspp
  - override /hydra/sweeper: gp

hydra:
  sweeper:
    n_trials: 16
    params:
      loss.alpha_lr: tag(log, interval(0.05, 2))
      loss.alpha_ds: tag(log, interval(0.05, 8))
