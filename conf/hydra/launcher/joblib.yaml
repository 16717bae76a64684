# Trials side by side on this machine. Hydra's joblib launcher supplies the other keys.
n_jobs: -1 # -1 is the search's n_jobs if set; else one for each GPU; else one for each 4 cores, and at least 2 given 2 cores
batch_size: "1" # a process takes one trial at a time, however quick the last one was
