# @package _global_
# Our recipe for the lowest offline error from one frame. To drive a car, use steering_drive.
defaults:
  # A pretrained ResNet-18 has a validation MSE of 0.0128 rad² against PilotNet's 0.0417, with two seeds on the Udacity
  # sample of docs/recipes.md.
  - override /model: resnet_steering
  - override /augment: mirror_light
  - override /schedule: cosine

optimizer:
  lr: 0.0003
patience: null
trainer:
  max_epochs: 8
