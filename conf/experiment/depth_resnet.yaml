# @package _global_
# Our recipe for depth: an ImageNet encoder taught by a stereo matcher. No ground truth is used.
defaults:
  - override /model: resnet_depth
  - override /loss: hinted
  - override /augment: stereo_zoom
  - override /schedule: cosine

data:
  height: 96 # on a small budget, more steps help more than more pixels
  width: 320
optimizer:
  lr: 0.003
  weight_decay: 0.1
trainer:
  max_epochs: 40 # or set trainer.max_time: the schedule follows whichever ends first
