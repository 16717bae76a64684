# A small CNN on the optical flow between frames. It reads how the car is turning, and cannot drive one.
defaults:
  - /task/steering@_global_
  - _self_

_target_: roadsweep.networks.MotionNet
height: ${data.height} # input rows; set data.height instead
width: ${data.width} # input columns; set data.width instead
frames: 6 # frames in one sample, at least 2; the angle is the last one's
maps: 32 # feature maps of each convolution
layers: 3 # convolutions
