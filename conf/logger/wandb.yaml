# One W&B run a trial, grouped by sweep, as well as metrics.csv.
name: wandb
mode: offline # online uploads while training, and needs `wandb login`
project: roadsweep
entity: null # a W&B team; null is your own account
