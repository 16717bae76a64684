# DonkeyCar tubs, v2 (manifest.json) or v1 (record_N.json). Records that the autopilot steered are left out.
defaults: [base_steering, _self_]

name: donkey
crop_top: 0.333 # 40 of 120 rows

source:
  _target_: roadsweep.formats.read_drives
  path: ${data.root}
  format: donkey
  skip_damaged: true # the reader only lists faults; data.skip_damaged decides whether they stop the run
  full_lock_degrees: 25 # the angle that a label of 1 stands for; a tub does not record it, so measure your car's
