# @package _global_
# Our recipe for depth: a small decoder on a frozen DINOv2, taught by a stereo matcher. No ground truth is used.
defaults:
  - override /model: frozen_depth
  - override /loss: hinted
  - override /augment: stereo_mirror # with any other change, the encoder runs at every step
  - override /schedule: cosine

data:
  height: 168 # 12 × 40 patches; 224 × 742 takes twice as long, for 2 or 3% on validation
  width: 560
loss:
  relative: true # lowered abs_rel on each of three folds, and moved a1 by 0.004 at most
optimizer:
  lr: 0.004
  weight_decay: 0.1 # 1 was no better, and dropping features at random was worse
trainer:
  max_epochs: 30
  check_val_every_n_epoch: 30
checkpoint:
  keep: final # one held-out clip is too thin a guide for choosing an epoch
