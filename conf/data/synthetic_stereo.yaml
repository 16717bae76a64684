# Rendered boxes on a road, with exact ground truth. It shows that training works, and says nothing about real scenes.
defaults: [base_stereo, _self_]

name: synthetic_stereo
synthetic: true
root: null
height: 64
width: 128

source:
  _target_: roadsweep.depth.data.synthetic_pairs
  pairs: 100 # for training and validation, in clips of 10
