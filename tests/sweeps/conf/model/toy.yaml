defaults:
  - /task/steering@_global_
  - _self_

_target_: tests.sweeps.toy.Toy
units: 8
fault: none
pause: 0.0
