# @package _global_
# The paper's grid as fine-tuning, for `make paper-depth SCALE=laptop`: give it init_from=RUN of depth_laptop_start.
defaults:
  - depth_grid
  - _self_

data:
  height: 64
  width: 128
  batch_size: 4
  max_val_pairs: 50
trainer:
  max_steps: 100

hydra:
  sweeper:
    params:
      seed: 0, 1, 2, 3, 4 # with three, an interval is more than twice as wide
