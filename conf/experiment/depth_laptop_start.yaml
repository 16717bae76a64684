# @package _global_
# The weights that every cell of depth_laptop_grid starts from. In the steps that a laptop can afford, the paper's loss
# learns little more than one disparity a row. A stereo matcher teaches faster, and has no alpha_lr or alpha_ds to favour.
defaults:
  - override /model: vgg_aspp
  - override /data: kitti
  - override /loss: hinted
  - override /augment: stereo_zoom
  - override /schedule: cosine

data:
  height: 64 # a quarter of the paper's sides
  width: 128
  batch_size: 4
  max_val_pairs: 50
loss:
  relative: true
  both_views: true # the paper's loss needs the right view's disparity too
optimizer:
  lr: 0.0003
trainer:
  max_steps: 3600
  check_val_every_n_epoch: 5
checkpoint:
  keep: final
