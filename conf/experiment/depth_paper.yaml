# @package _global_
# The training behind Barrett and Bessho's table: Peng et al.'s, whose smoothness is horizontal only.
defaults:
  - override /model: vgg_aspp
  - override /data: kitti

loss:
  vertical_smoothness: false
trainer:
  max_epochs: 100
checkpoint:
  keep: final
