# One W&B run a trial, grouped by sweep, as well as metrics.csv.
name: wandb
mode: null # offline, online (needs `wandb login`) or disabled; null is WANDB_MODE, or else offline
project: null # null is WANDB_PROJECT, or else roadsweep
entity: null # a W&B team; null is WANDB_ENTITY, or else your own account
upload_winner: false # a sweep's summary run also takes the winner's checkpoint, as an artifact
