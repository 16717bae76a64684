# Log the learning rate during each epoch too.
lr_monitor:
  _target_: pytorch_lightning.callbacks.LearningRateMonitor
