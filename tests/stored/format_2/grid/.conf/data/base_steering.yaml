# Settings that all steering data shares. A format's own file adds `name` and its reader, `source`.
_target_: roadsweep.steering.data.SteeringData
root: ??? # one drive, or a folder of drives
synthetic: false # true for generated data: results then say so, and it takes no root

batch_size: 50 # samples in a training step
height: 66 # of the network's input, in pixels
width: 200
crop_top: 0.414 # shares of the frame's height that are cut off before resizing
crop_bottom: 0.0
frames: ${oc.select:model.frames,1} # in a window; set model.frames
frame_step: 1 # recorded frames between one frame of a window and the next

targets: [angle] # what the network predicts; or [angle,throttle]
inputs: [] # what it takes beside the frames; or [speed]

max_rows: null # use only the first so many frames
split: # the last shares of each drive, in time order; the rest is for training
  val: 0.16
  test: 0.20
folds: null # K holds out whole drives in turn, or long blocks of fewer than K, and shares them out as `split` does
whole_drives: # names of drives that go whole to one split, which then takes nothing from the others
  train: []
  val: []
  test: []

skip_damaged: false # leave out damaged lines and images instead of stopping
repair_glitches: true # interpolate SullyChen's false zeros in the training labels
side_angle_offset: 0.087 # radians towards the centre for side cameras, with source.side_cameras=true

driving: # the replay in closed loop; see docs/driving.md, and `roadsweep inspect` for the fit
  score: true # add driving scores at the end of a run, where the recording allows
  horizon: null # share of the frame's height, from the top; null fits it
  curvature_per_rad: null # the steering's gain: 1 / the turning radius in metres, at one radian; null fits it
  camera_height_m: null # null is 1.3, or 0.2 for a DonkeyCar
  field_of_view_degrees: null # across, and used only where no speed is recorded; null is 60, or 100 for a DonkeyCar
  max_offset_m: null # further from the path is an intervention; null is 1, or 0.3 for a DonkeyCar
recovery: # for augment=recovery
  seconds: 0.55 # a model learns to aim for the path this far ahead; less steers back harder
  side_cameras: false # true: also train on any left and right frames, steered back by the same rule
