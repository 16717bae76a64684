# Adam with decoupled weight decay. Without any, it is plain Adam.
_target_: torch.optim.AdamW
lr: 0.001
weight_decay: 0.0
fused: true # one kernel for all weights
