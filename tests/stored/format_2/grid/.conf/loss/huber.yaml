# Steering: squared error up to `delta`, and absolute error beyond it, so that a few wild labels count less.
_target_: torch.nn.HuberLoss
delta: 0.1 # radians
