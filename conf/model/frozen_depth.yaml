# A frozen DINOv2 (Oquab et al. 2023; Apache-2.0) and a small decoder. Needs the `pretrained` extra.
# data.height and data.width are multiples of 8; multiples of 56 also fit the encoder's patches of 14.
# With augment=stereo_mirror on a CPU, each image is encoded once, into the cache.
defaults:
  - /task/depth@_global_
  - _self_

_target_: roadsweep.networks.FrozenDepth
encoder: vit_small_patch14_reg4_dinov2.lvd142m # a timm name, or local-dir:FOLDER
pretrained: true # downloads the weights once; false keeps random ones
layers: [2, 5, 8, 11] # the encoder's blocks whose outputs are read, from 0
channels: 64 # of the decoder
dilations: [1, 2, 4, 1] # one for each of the decoder's blocks
initial_disparity: 0.03 # where predictions start, as a fraction of the width
