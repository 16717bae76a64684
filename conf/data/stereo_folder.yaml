# Rectified pairs of the same names in a left and a right folder, with a clip in each subfolder.
defaults: [base_stereo, _self_]

name: stereo_folder

source:
  _target_: roadsweep.formats.stereo_folder.read_stereo_folder
  root: ${data.root}
  left: left # folders inside data.root
  right: right
