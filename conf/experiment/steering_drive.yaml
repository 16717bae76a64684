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
patience: null
checkpoint:
  keep: final # a model that corrects the driver's wandering has no lower error for it
trainer:
  max_epochs: null
  max_steps: 4000
