"""What the `roadsweep` subcommands do."""
