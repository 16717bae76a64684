# Only the run folder's metrics.csv.
name: csv
