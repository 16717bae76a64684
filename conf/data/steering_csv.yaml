# Any table of images and angles. Its columns, unit and sign are never guessed.
defaults: [base_steering, _self_]

name: steering_csv
crop_top: 0 # the camera is unknown: `roadsweep inspect` shows a crop on your frames

source:
  _target_: roadsweep.formats.read_drives
  path: ${data.root}
  format: steering_csv
  skip_damaged: true # the reader only lists faults; data.skip_damaged decides whether they stop the run
  image_column: ??? # a name in the header, or a number from 1; its cells are images' names or numbers
  angle_column: ??? # likewise
  unit: ??? # radians, degrees, or normalized (-1 to 1)
  positive: ??? # the way that a positive angle turns: right or left
  full_lock_degrees: null # for unit=normalized: the angle that a label of 1 stands for
  time_column: null # lets pauses in the recording be found
  time_unit: null # s, ms, us, ns, or iso (2024-05-31 14:07:09.250)
  speed_column: null
  speed_unit: null # m/s, km/h or mph
  throttle_column: null # from -1 to 1
  image_folder: null # where the images are, from the table's folder, if its paths do not say
  # +data.source.order=table keeps the rows' order, and =names sorts by the number in the names
