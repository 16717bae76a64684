# RMSprop, with Keras's decay of the mean square.
_target_: torch.optim.RMSprop
lr: 0.001
alpha: 0.9
momentum: 0.0
weight_decay: 0.0
