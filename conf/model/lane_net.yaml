# A small CNN on the contrast of lane lines and road edges. experiment=steering_drive trains it to drive.
defaults:
  - /task/steering@_global_
  - _self_

_target_: roadsweep.networks.LaneNet
height: ${data.height} # input rows; set data.height instead
width: ${data.width} # input columns; set data.width instead
frames: 1 # frames in one sample, stacked as channels
maps: 16 # feature maps of the first convolution; the other two have twice as many
margins: [0.15, 0.35] # shares of the width that it ignores on each side, in its top and its bottom row
