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
whole_drives: # names of drives that go whole to one split, which then takes nothing from the others
  train: []
  val: []
  test: []

skip_damaged: false # leave out damaged lines and images instead of stopping
repair_glitches: true # interpolate SullyChen's false zeros in the training labels
side_angle_offset: 0.087 # radians towards the centre for side cameras, with source.side_cameras=true
