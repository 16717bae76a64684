# @package _global_
# Barrett and Bessho's 4 × 4 grid. The winner is chosen on validation pairs, not on the evaluation scenes.
defaults:
  - depth_paper
  - _self_

hydra:
  sweeper:
    params:
      loss.alpha_lr: 0.25, 0.5, 0.75, 1.0
      loss.alpha_ds: 0.25, 0.5, 0.75, 1.0
