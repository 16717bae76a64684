"""Train one run, or a sweep with -m. See `python train.py --help`."""

from roadsweep.cli import train

if __name__ == "__main__":
    train()
