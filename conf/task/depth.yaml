# @package _global_
# What every depth model trains with, after Godard et al. and Peng et al.
defaults:
  - override /data: synthetic_stereo

task_name: depth
task:
  _target_: roadsweep.tasks.depth.DepthTask
loss:
  _target_: roadsweep.stereo.StereoLoss
  alpha_ap: 1.0 # appearance: how well one view rebuilds the other
  alpha_ds: 0.5 # disparity smoothness
  alpha_lr: 1.0 # left-right consistency
  vertical_smoothness: true # the reference implementation leaves this term out
augment:
  _target_: roadsweep.tasks.augment.Chain
  mirror:
    _target_: roadsweep.tasks.augment.MirrorPair
  light:
    _target_: roadsweep.tasks.augment.Relight
optimizer:
  _target_: torch.optim.Adam
  lr: 0.0001
  fused: true # one kernel for all weights
schedule:
  _target_: roadsweep.tasks.schedules.halving
  after: [0.6, 0.8] # shares of the run
trainer:
  max_epochs: 50
