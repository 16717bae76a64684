# Pairs in a left and a right folder with a clip in each subfolder, or together as left01.jpg and right01.jpg.
defaults: [base_stereo, _self_]

name: stereo_folder

source:
  _target_: roadsweep.formats.stereo_folder.read_stereo_folder
  root: ${data.root}
  left: left # folders inside data.root, or in each recording's folder below it
  right: right
  # Partners' names may differ by left and right, or L and R. For anything else: '+data.source.marks=[cam0,cam1]'
  # Folders named train, val and test are kept apart. To treat them as any other clips: +data.source.pool=true
