# VGG-ASPP (Peng et al., 2019): 8.1 million parameters. data.height and data.width are multiples of 32.
defaults:
  - /task/depth@_global_
  - _self_

_target_: roadsweep.networks.VggAspp
