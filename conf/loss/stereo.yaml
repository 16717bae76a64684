# Depth: Godard et al.'s self-supervised loss, with Peng et al.'s weights.
_target_: roadsweep.stereo.StereoLoss
alpha_ap: 1.0 # appearance: how well one view rebuilds the other
alpha_ds: 0.5 # disparity smoothness
alpha_lr: 1.0 # left-right consistency
vertical_smoothness: true # the reference implementation leaves this term out
