# Later entries override earlier ones, and the command line overrides them all.
defaults:
  - _self_
  - runtime
  - logger: wandb
  - data: synthetic_road
  - loss: mse
  - augment: none
  - schedule: constant
  - optimizer: adamw
  - callbacks: none
  - model: pilotnet # a model brings its task, which may change the defaults above
  - experiment: null
  - debug: null

seed: 0 # weights, data order, dropout and augmentation
fold: null # with data.folds=K, the one that is held out: 0 in a single run, and each in turn in a sweep
test: true # score the test split at the end; a GP search turns this off for its trials
retrain: false # train on training + validation and keep the final weights
patience: null # stop after this many validations without a better score
measure_latency: false # add model/latency_ms: one input on one CPU core

monitor: null # the validation metric that chooses checkpoints and winners; null is the task's own
minimize: [] # metrics from your own `self.log` that are to choose, by which way is better
maximize: []

init_from: null # start from the weights of this run, sweep or checkpoint
accept_code: false # go on although your own code was edited since the work began

compile: auto # compile the element-wise parts: auto (when the run is long enough), true or false
cuda_graph: auto # replay each step as a CUDA graph: auto (for roadsweep's own networks), true or false

checkpoint:
  keep: best # the weights in best.ckpt, which are scored: best (on validation) or final
  every_seconds: 120 # last.ckpt is written after each epoch, and this often within one

# Lightning's own names. Add any other with a plus: +trainer.gradient_clip_val=1
trainer:
  max_epochs: null # the task sets this; the run and its schedule end at the first of these three limits
  max_steps: null
  max_time: null # DD:HH:MM:SS
  accelerator: auto # or cpu, cuda, mps
  devices: 1 # more than one shares a single run through DDP
  precision: auto # bfloat16 where the hardware has it; 32 turns that off
  limit_train_batches: null # batches in an epoch: a count or a fraction
  limit_val_batches: null # likewise; the final validation scores then cover only these
  check_val_every_n_epoch: 1
  enable_progress_bar: true

path_settings: [] # a task's settings, besides data.root, that name files; they are made absolute, and may move

# Labels for names and reports.
model_name: ${hydra:runtime.choices.model}
experiment_name: ${hydra:runtime.choices.experiment}
