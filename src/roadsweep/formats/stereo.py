"""What every stereo reader returns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StereoPair:
    """Two rectified views of one moment. Readers do not open the images, so either may be missing or damaged."""

    left: Path
    right: Path
    clip: str  # pairs of one clip look alike, so a split keeps them together
    calibration: Path | None = None  # in the form of KITTI's calib_cam_to_cam.txt
    scan: Path | None = None  # KITTI laser points; calib_velo_to_cam.txt then lies beside `calibration`

    @property
    def name(self) -> str:
        return f"{self.clip}/{self.left.stem}"
