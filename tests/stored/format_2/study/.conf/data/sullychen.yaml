# Sully Chen's 2017 and 2018 recordings: data.txt, with the frames beside it or in data/.
defaults: [base_steering, _self_]

name: sullychen

source:
  _target_: roadsweep.formats.read_drives
  path: ${data.root}
  format: sullychen
  skip_damaged: true # the reader only lists faults; data.skip_damaged decides whether they stop the run
