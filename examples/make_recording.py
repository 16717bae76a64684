"""Write a small synthetic recording for the tutorial: python examples/make_recording.py DIR

Its files are laid out as the Udacity simulator saves them: driving_log.csv, with the frames in IMG/.
"""

import argparse
from pathlib import Path

from roadsweep.formats.synthetic_track import write_track_drive

FRAMES = 1200  # a minute of driving

parser = argparse.ArgumentParser(description="Write a small synthetic recording in the Udacity simulator's layout.")
parser.add_argument("folder", type=Path, metavar="DIR")
folder = parser.parse_args().folder
if folder.exists():
    parser.error(f"{folder} exists already. Name a new folder.")

write_track_drive(folder, seed=0, frames=FRAMES)
print(f"Wrote {FRAMES:,} synthetic frames from each of three cameras to {folder}")
