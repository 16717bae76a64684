"""Gaussian-process search. Every suggestion and every pruning decision is a function of the trials so far."""

import optuna

optuna.logging.set_verbosity(optuna.logging.ERROR)  # it announces every study, and each decision makes one
