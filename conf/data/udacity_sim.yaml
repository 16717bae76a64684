# The Udacity simulator's recordings: driving_log.csv, with the frames in IMG/.
defaults: [base_steering, _self_]

name: udacity_sim
crop_top: 0.375 # 60 of 160 rows: the sky
crop_bottom: 0.156 # 25 rows: the bonnet

source:
  _target_: roadsweep.formats.read_drives
  path: ${data.root}
  format: udacity_sim
  skip_damaged: true # the reader only lists faults; data.skip_damaged decides whether they stop the run
  full_lock_degrees: 25 # the angle that a label of 1 stands for
  side_cameras: false # true: also train on the left and right frames, steered back by data.side_angle_offset
