"""`python -m roadsweep` is the `roadsweep` command."""

from roadsweep.cli import main

if __name__ == "__main__":
    main()
