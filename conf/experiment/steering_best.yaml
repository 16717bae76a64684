# @package _global_
# Our recipe for the lowest offline error. It reads how the car is already turning, so it cannot drive.
# Figures are validation MSE in rad², with two seeds, on the Udacity sample of docs/recipes.md. Two runs of one setting
# gave 0.0093 and 0.0083, so smaller differences are noise.
# The loss stays MSE: Huber's scores 0.0134 against 0.0083.
defaults:
  # A window of 6 frames beats one of 3 (0.0065 against 0.0093), and 16 is no better than 6 (0.0055 against 0.0051).
  # Keep them consecutive: taking every third frame scores 0.0228 against 0.0093.
  - override /model: motion_net
  - override /augment: mirror_light # changing the light may help a little: 0.0051 against 0.0060
  - override /schedule: cosine

data:
  height: 96
  width: 160
  crop_top: 0.0 # distant things show turning best
  crop_bottom: 0.3 # 0.0065, against 0.0093 for cutting off the top 20% instead
optimizer:
  lr: 0.003
patience: null
trainer:
  max_epochs: 10
