# Images with their labels in their names. Each folder of them is a drive.
defaults: [base_steering, _self_]

name: labelled_names
crop_top: 0 # the camera is unknown: `roadsweep inspect` shows a crop on your frames

source:
  _target_: roadsweep.formats.read_drives
  path: ${data.root}
  format: labelled_names
  skip_damaged: true # the reader only lists faults; data.skip_damaged decides whether they stop the run
  # A name without its suffix: CLIP_FRAME_ANGLE for video01_017_085.png, or X_Y_UUID for JetRacer.
  # The fields are ANGLE or X (a target point's column), CLIP, FRAME, TIME and THROTTLE; * is any text.
  pattern: ???
  unit: ??? # radians, degrees, or normalized (-1 to 1, as X is across the image)
  positive: ??? # the way that a greater label turns: right or left
  zero: 0 # the label that steers straight ahead
  full_lock_degrees: null # for unit=normalized: the angle that a label of 1 stands for
  time_unit: null # of TIME: s, ms, us or ns
