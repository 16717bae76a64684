# A grid: every combination of the swept values. It takes the place of Hydra's own basic sweeper,
# with the same keys, and can also resume, grow and outlive a failed cell.
_target_: hydra_plugins.roadsweep_sweeper.sweepers.GridSweeper

params: null # {override key: values}; the command line's value for a key replaces it
max_batch_size: null # runs handed to the launcher at a time; null is all
