# @package _global_
# Riboni et al.'s search: ST-LSTM over their Table 2, with 5 Latin-hypercube trials and then 20 from the GP.
defaults:
  - steering_paper
  - override /model: st_lstm
  - override /hydra/sweeper: gp
  - _self_

patience: 5

hydra:
  sweeper:
    n_trials: 25
    n_initial: 5
    acquisition: lcb
    pruner: none
    asynchronous: false
    confirm: 0
    train_default: false
    params:
      model.maps1: choice(4, 8, 10, 16)
      model.maps2: choice(4, 8, 10, 16)
      model.maps3: choice(4, 8, 10, 16)
      model.maps4: choice(4, 8, 10, 16)
      model.conv3d_maps: choice(1, 2, 3)
      model.dense: choice(5, 10, 25, 50)
      model.dropout: interval(0, 0.5)
      optimizer.lr: choice(0.01, 0.001, 0.0001, 0.00001)
