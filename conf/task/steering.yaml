# @package _global_
# What every steering model trains with, after Riboni et al.
task_name: steering
task:
  _target_: roadsweep.tasks.steering.SteeringTask
patience: 5
trainer:
  max_epochs: 15
