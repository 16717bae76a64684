# @package _global_
# Our recipe for a model that drives: it learns to steer back to the path. docs/driving.md has its scores.
defaults:
  - override /model: lane_net
  - override /augment: recovery
  - override /schedule: cosine

data:
  height: 32
  width: 96
  recovery:
    side_cameras: true
optimizer:
  lr: 0.003
  weight_decay: 0.05
monitor: val/interventions_per_km
patience: null
checkpoint:
  keep: final # a short validation stretch has too few interventions to choose an epoch by
trainer:
  max_epochs: null
  max_steps: 1500 # on a few thousand frames, longer training drives no better, and relies more on redrawing artefacts
  check_val_every_n_epoch: 10
