# Steering: absolute error, in radians.
_target_: torch.nn.L1Loss
