# @package _global_
# Does it run at all? One training step, then the usual scoring.
trainer:
  max_epochs: 1
  limit_train_batches: 1
  limit_val_batches: 1
test: false
