# A rendered road whose curvature sets the angle. It shows that training works, and says nothing about real driving.
defaults: [base_steering, _self_]

name: synthetic_road
synthetic: true
root: null
driving:
  score: false # its pictures come from no camera or car; data=synthetic_track has both

source:
  _target_: roadsweep.steering.data.synthetic_road
  frames: 1500 # at 20 a second
  seed: 0 # of the road, which stays the same when the run's seed changes
