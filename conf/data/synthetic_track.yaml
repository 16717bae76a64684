# An expert's drives on rendered tracks. `roadsweep drive` then puts the model at the wheel on tracks that it has not seen.
defaults: [base_steering, _self_]

name: synthetic_track
synthetic: true
root: null
crop_top: 0.375 # the horizon
driving:
  camera_height_m: 1.5

whole_drives: # each track has its own looks, so whole ones are held out
  val: [track_01, track_02]
  test: [track_03, track_04]

source:
  _target_: roadsweep.steering.data.synthetic_track
  tracks: 14
  frames: 400 # on each track, at 20 a second
  seed: 0 # of the tracks, which stay the same when the run's seed changes
  side_cameras: false # true: also train on the left and right frames, steered back by data.side_angle_offset
