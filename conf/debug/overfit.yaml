# @package _global_
# Can it learn? The same batch 200 times: train/loss should fall steeply.
defaults:
  - override /augment: none

trainer:
  max_epochs: 200
  overfit_batches: 1
  check_val_every_n_epoch: 20
patience: null
checkpoint:
  keep: final
test: false
