"""Readers for recordings as people have them. Past this package, angles are radians with right positive."""

from roadsweep.formats.drive import Drive
from roadsweep.formats.faults import Fault
from roadsweep.formats.steering import read_drives

__all__ = ["Drive", "Fault", "read_drives"]
