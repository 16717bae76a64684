# Steering: squared error, in rad².
_target_: torch.nn.MSELoss
