"""Readers for recordings as people have them. Past this package, angles are radians with right positive."""

from roadsweep.formats.drive import Drive, Fault
from roadsweep.formats.steering import read_drives

__all__ = ["Drive", "Fault", "read_drives"]
