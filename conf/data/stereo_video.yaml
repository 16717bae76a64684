# Videos with both views side by side, as a ZED records them, or two for each recording: left.mp4 and right.mp4.
defaults: [base_stereo, _self_]

name: stereo_video

source:
  _target_: roadsweep.formats.stereo_video.read_stereo_video
  root: ${data.root} # a video, or a folder of them; each is a clip
  max_rate: 10 # pairs a second: a faster video gives every nth frame; null takes them all
  side_by_side: null # null: a video that has no partner and is at least twice as wide as high; true: every video
  swap: false # true exchanges the two sides
  right_delay_s: null # for two videos: the seconds by which the right one began later; null: they start together
  # Partners' names may differ by left and right, or L and R. For anything else: '+data.source.marks=[cam0,cam1]'
  # Folders named train, val and test are kept apart. To treat them as any other clips: +data.source.pool=true
