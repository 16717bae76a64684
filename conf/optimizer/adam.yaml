# Adam, whose weight decay is an L2 term in the gradient.
_target_: torch.optim.Adam
lr: 0.001
weight_decay: 0.0
fused: true # one kernel for all weights
