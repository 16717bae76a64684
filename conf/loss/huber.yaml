# Steering: squared error for small mistakes, absolute error for large ones.
_target_: torch.nn.SmoothL1Loss
beta: 0.05 # radians, where one becomes the other
