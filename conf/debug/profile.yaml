# @package _global_
# Where does the time go? Lightning's table of times for 20 steps.
trainer:
  max_epochs: 1
  limit_train_batches: 20
  profiler: simple # or pytorch, for a table of operators
cuda_graph: false
test: false
