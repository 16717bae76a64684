# @package _global_
# An ImageNet ResNet-18 taught by a stereo matcher: less exact than depth_best, but far quicker to run.
# Appearance and smoothness terms beside the hints did not lower the validation error. Zoom up to 1.2 did; 1.5 raised it.
defaults:
  - override /model: resnet_depth
  - override /loss: hinted
  - override /augment: stereo_zoom
  - override /schedule: cosine

data:
  height: 96 # on a small budget, more steps help more than more pixels
  width: 320
optimizer:
  lr: 0.003 # better than 0.001 on validation, as is the weight decay
  weight_decay: 0.1
trainer:
  max_epochs: 40 # or set trainer.max_time: the schedule follows whichever ends first
