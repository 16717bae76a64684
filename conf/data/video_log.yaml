# Videos, each beside a table of angles whose name begins alike: epoch01_front.mkv and epoch01_steering.csv.
defaults: [base_steering, _self_]

name: video_log
crop_top: 0 # the camera is unknown: `roadsweep inspect` shows a crop on your frames

source:
  _target_: roadsweep.formats.read_drives
  path: ${data.root}
  format: video_log
  skip_damaged: true # the reader only lists faults; data.skip_damaged decides whether they stop the run
  angle_column: ??? # a name in the header, or a number from 1
  unit: ??? # radians, degrees, or normalized (-1 to 1)
  positive: ??? # the way that a positive angle turns: right or left
  full_lock_degrees: null # for unit=normalized: the angle that a label of 1 stands for
  frame_column: null # joins rows to frames by number
  first_frame: null # the number of the video's first frame, where the log does not show it
  time_column: null # with no frame_column, the log is interpolated at each frame's time
  time_unit: null # s, ms, us, ns, or iso (2024-05-31 14:07:09.250)
  video_start: null # the log's time at the video's first frame; by default they start together
  speed_column: null
  speed_unit: null # m/s, km/h or mph
  throttle_column: null # from -1 to 1
