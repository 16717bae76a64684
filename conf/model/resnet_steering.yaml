# An ImageNet encoder on one frame. Needs the `pretrained` extra.
defaults:
  - /task/steering@_global_
  - _self_

_target_: roadsweep.networks.ResnetSteering
encoder: resnet18.a1_in1k # a timm name, or local-dir:FOLDER
pretrained: true # downloads the weights once; false starts from random ones
# Any timm backbone works, and takes its own arguments like this:
#   model.encoder=vit_tiny_patch16_224 +model.encoder_args.drop_path_rate=0.1
