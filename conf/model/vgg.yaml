# Plain VGG (Godard et al., 2017): 31.6 million parameters. data.height and data.width are multiples of 128.
defaults:
  - /task/depth@_global_
  - _self_

_target_: roadsweep.networks.Vgg
