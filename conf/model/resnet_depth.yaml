# An ImageNet encoder and a light decoder. Needs the `pretrained` extra. data.height and data.width are multiples of 32.
defaults:
  - /task/depth@_global_
  - _self_

_target_: roadsweep.networks.ResnetDepth
encoder: resnet18.a1_in1k # a timm name, or local-dir:FOLDER
pretrained: true # downloads the weights once; false starts from random ones
widths: [16, 32, 64, 128] # the decoder's channels at 1/2, 1/4, 1/8 and 1/16 of the input size
initial_disparity: 0.03 # where predictions start, as a fraction of the width
# Any timm backbone works, and takes its own arguments like this:
#   model.encoder=vit_tiny_patch16_224 +model.encoder_args.drop_path_rate=0.1
