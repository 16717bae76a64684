# J-Net (Kocić et al., 2019): three pooled convolutions and two dense layers.
defaults:
  - /task/steering@_global_
  - _self_

_target_: roadsweep.networks.JNet
height: ${data.height} # input rows; set data.height instead
width: ${data.width} # input columns; set data.width instead
frames: 1 # frames in one sample, stacked as channels
