"""Make the README's pictures from the results of `make demo`: python scripts/readme_pictures.py DEMO_FOLDER

The report's picture needs Chromium on PATH.
"""

import argparse
import shutil
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parents[1] / "docs"
START, SECONDS = 20, 6  # of the video; by then its plot of the path is full
EVERY, WIDTH, COLOURS = 2, 320, 96  # every second frame, at half the size
MOST_BYTES = 1_000_000


def write_animation(video: Path, gif: Path) -> None:
    """A few seconds of the video, at its true speed."""
    with av.open(video) as container:
        rate = round(float(container.streams.video[0].average_rate))
        shown = islice(container.decode(video=0), START * rate, (START + SECONDS) * rate, EVERY)
        frames = [frame.to_image() for frame in shown]
    size = WIDTH, frames[0].height * WIDTH // frames[0].width
    frames = [frame.resize(size, Image.Resampling.LANCZOS) for frame in frames]

    # With one palette and no dithering, what stands still is stored once.
    palette = Image.fromarray(np.vstack(frames[::4])).quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=3)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(gif, save_all=True, append_images=rest, duration=1000 * EVERY // rate, loop=0)
    if gif.stat().st_size > MOST_BYTES:
        raise SystemExit(f"{gif} is over {MOST_BYTES:,} bytes. Lower SECONDS or COLOURS.")


def write_screenshot(report: Path, png: Path, chromium: str) -> None:
    """The report's verdict, which is its first section."""
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 900, "height": 900})
        page.goto(report.resolve().as_uri())
        page.locator("section").first.screenshot(path=png)


def main() -> None:
    """Write docs/drive.gif and docs/report.png."""
    parser = argparse.ArgumentParser(description="Make the README's pictures from the results of `make demo`.")
    parser.add_argument("demo", type=Path, metavar="DEMO_FOLDER")
    demo = parser.parse_args().demo
    video, report = demo / "drive/driving.mp4", demo / "search/report.html"
    for path in (video, report):
        if not path.is_file():
            parser.error(f"{path} is missing. Run `make demo` first.")
    if not (chromium := shutil.which("chromium")):
        parser.error("chromium is not on PATH. On Debian: apt-get install chromium")

    write_animation(video, DOCS / "drive.gif")
    write_screenshot(report, DOCS / "report.png", chromium)
    print("Wrote docs/drive.gif and docs/report.png")


if __name__ == "__main__":
    main()
