# @package _global_
# Our search over ST-LSTM's architecture, for validation error against single-frame latency.
# For the best model within a budget, add: '+hydra.sweeper.limits={model/latency_ms:5}'
defaults:
  - override /model: st_lstm
  - override /hydra/sweeper: gp

hydra:
  sweeper:
    n_trials: 40
    n_initial: 10
    objectives: [val/mse, model/latency_ms]
    params:
      model.layers: choice(1, 2, 3, 4)
      model.maps1: choice(4, 8, 10, 16)
      model.maps2: choice(4, 8, 10, 16)
      model.maps3: choice(4, 8, 10, 16)
      model.maps4: choice(4, 8, 10, 16)
      model.kernel_size: choice(3, 5)
      model.downsample: choice(1, 2, 4)
      model.frames: choice(2, 3, 5)
      model.conv3d_maps: choice(1, 2, 3)
      model.dense: choice(5, 10, 25, 50)
      model.dropout: interval(0, 0.5)
      optimizer.lr: tag(log, interval(0.0001, 0.01))
    conditions: # widths of absent layers do not make trials differ
      model.maps2: model.layers >= 2
      model.maps3: model.layers >= 3
      model.maps4: model.layers >= 4
