# ST-LSTM (Riboni et al., 2021): ConvLSTM layers, a 3-D convolution and two dense layers.
defaults:
  - /task/steering@_global_
  - _self_

_target_: roadsweep.networks.StLstm
height: ${data.height} # input rows; set data.height instead
width: ${data.width} # input columns; set data.width instead
frames: 3 # frames in one sample; the angle is the last one's
layers: 4 # ConvLSTM layers, 1 to 4
maps1: 8 # feature maps of the first ConvLSTM layer
maps2: 8 # of the second, if there is one
maps3: 8 # of the third, if there is one
maps4: 8 # of the fourth, if there is one
kernel_size: 3 # side of the ConvLSTM kernels; odd
downsample: 1 # average blocks of this many pixels a side before the first layer
conv3d_maps: 2 # feature maps of the 3-D convolution
dense: 25 # units of the hidden dense layer
dropout: 0.25 # share of those units dropped in training
peepholes: true # gates also see the cell state; false gives Keras's ConvLSTM2D
