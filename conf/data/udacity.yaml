# Udacity's challenge 2 drives: a folder each, with interpolated.csv and center/.
defaults: [base_steering, _self_]

name: udacity

source:
  _target_: roadsweep.formats.read_drives
  path: ${data.root}
  format: udacity
  skip_damaged: true # the reader only lists faults; data.skip_damaged decides whether they stop the run
