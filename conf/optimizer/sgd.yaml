# Stochastic gradient descent with momentum.
_target_: torch.optim.SGD
lr: 0.01
momentum: 0.9
nesterov: false
weight_decay: 0.0
fused: true # one kernel for all weights
