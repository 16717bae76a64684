# @package _global_
# What every steering model trains with, after Riboni et al.
task_name: steering
task:
  _target_: roadsweep.tasks.steering.SteeringTask
loss:
  _target_: torch.nn.MSELoss # on radians
augment: null
optimizer:
  _target_: torch.optim.Adam
  lr: 0.001
  fused: true # one kernel for all weights
schedule:
  _target_: roadsweep.tasks.schedules.constant
patience: 5
trainer:
  max_epochs: 15
