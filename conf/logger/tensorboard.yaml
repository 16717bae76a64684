# Event files in the run's folder, as well as metrics.csv. To see them: tensorboard --logdir outputs
name: tensorboard
