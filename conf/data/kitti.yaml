# KITTI raw: DAY/DRIVE/image_02 and image_03, as PNG or JPEG. Validation uses laser scans if they are there.
defaults: [base_stereo, _self_]

name: kitti

source:
  _target_: roadsweep.formats.kitti_raw.read_kitti
  root: ${data.root}
  protocol: ${data.protocol} # drives that hold its evaluation scenes are never trained on
  pair_list: null # a monodepth-style list; null finds every pair in the drives that the protocol allows
