seed: 0
test: false
retrain: false
patience: null
measure_latency: false
monitor: val/mse
minimize: []
maximize: []
init_from: null
accept_code: false
compile: auto
cuda_graph: auto
checkpoint:
  keep: best
  every_seconds: 120
trainer:
  max_epochs: 2
  max_steps: null
  max_time: null
  accelerator: cpu
  devices: 1
  precision: 32
  limit_train_batches: null
  limit_val_batches: null
  check_val_every_n_epoch: 1
  enable_progress_bar: true
path_settings: []
model_name: st_lstm
experiment_name: null
logger:
  name: csv
data:
  _target_: roadsweep.steering.data.SteeringData
  root: /tmp/stored/drive
  synthetic: false
  batch_size: 4
  height: 8
  width: 16
  crop_top: 0.414
  crop_bottom: 0.0
  frames: 3
  frame_step: 1
  max_rows: null
  split:
    val: 0.16
    test: 0.2
  whole_drives:
    train: []
    val: []
    test: []
  skip_damaged: false
  repair_glitches: true
  side_angle_offset: 0.087
  driving:
    score: true
    horizon: null
    curvature_per_rad: null
    camera_height_m: null
    field_of_view_degrees: null
    max_offset_m: null
  recovery:
    seconds: 0.55
    side_cameras: false
  name: sullychen
  source:
    _target_: roadsweep.formats.read_drives
    path: /tmp/stored/drive
    format: sullychen
    skip_damaged: true
loss:
  _target_: torch.nn.MSELoss
augment:
  _target_: roadsweep.training.augment.Chain
schedule:
  _target_: roadsweep.training.budget.Constant
optimizer:
  _target_: torch.optim.AdamW
  lr: 0.00231
  weight_decay: 0.0
  fused: true
callbacks: {}
task:
  _target_: roadsweep.steering.SteeringTask
model:
  _target_: roadsweep.networks.StLstm
  height: 8
  width: 16
  frames: 3
  layers: 1
  maps1: 4
  maps2: 8
  maps3: 8
  maps4: 8
  kernel_size: 3
  downsample: 1
  conv3d_maps: 2
  dense: 5
  dropout: 0.25
  peepholes: true
