# @package _global_
# What every steering model trains with, after Riboni et al.
task:
  _target_: roadsweep.steering.SteeringTask
patience: 5
trainer:
  max_epochs: 15
