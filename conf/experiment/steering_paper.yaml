# @package _global_
# Riboni et al.'s protocol, for any steering model.
defaults:
  - override /data: sullychen

data:
  max_rows: 39000
  repair_glitches: false
patience: null # the paper stops early only during its search
trainer:
  max_epochs: 15
