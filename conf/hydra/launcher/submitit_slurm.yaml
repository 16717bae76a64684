# A Slurm job for each run. Hydra's submitit launcher supplies the other keys: partition, gres, mem_gb, account…
_target_: hydra_plugins.hydra_submitit_launcher.submitit_launcher.SlurmLauncher

name: roadsweep
timeout_min: 60 # a longer run saves a checkpoint, is requeued and carries on
max_num_timeout: 1000 # requeues of one run
signal_delay_s: 120 # Slurm's warning comes this long before the time-out
