"""Pictures from stored galleries: scenes with their ground truth, predictions and errors, and the error by distance."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from roadsweep.depth.gallery import DISTANCES, TYPICAL, WORST, Gallery, read_gallery
from roadsweep.reports.figures import GREY, Picture, add_legend, wrapped
from roadsweep.reports.page import Block, Note
from roadsweep.reports.tables import Table, counted
from roadsweep.runs.run import RunFolder

_DEPTH_COLOURS = colormaps["magma_r"].with_extremes(bad=GREY)
_ERROR_COLOURS = colormaps["RdBu_r"].with_extremes(bad=GREY)
_WORST_ERROR = 0.5  # the relative error at each end of the colour scale
_FEWEST_PIXELS = 0.001  # the share below which a band of distance is too thin to show
_BASELINE = "Row baseline"
_SHEET_WIDTH, _GAP, _TITLE, _HEAD, _FOOT = 7.0, 0.06, 0.16, 0.25, 0.55  # inches


def gallery_blocks(methods: Mapping[str, Sequence[RunFolder]], split: str) -> list[Block]:
    """The first method's worst and typical scenes, as every method sees them, and each one's error by distance.

    `methods` has a folder for each seed, by label. Runs that stored no gallery are left out, with a note.
    """
    galleries: dict[str, list[Gallery]] = {}
    notes: list[Block] = []
    for label, runs in methods.items():
        if seeds := [gallery for run in runs if (gallery := read_gallery(run.gallery_file(split)))]:
            galleries[label] = seeds
        else:
            notes.append(
                Note(
                    f"Scenes and the error by distance are not shown for {label}: {runs[0].gallery_file(split)} is "
                    "missing or damaged. `roadsweep evaluate` draws them from a run's weights."
                )
            )
    if not galleries:
        return notes
    return [*_scene_pictures(galleries, split), *_by_distance(galleries, split), *notes]


def _scene_pictures(galleries: Mapping[str, list[Gallery]], split: str) -> list[Block]:
    firsts = {label: seeds[0] for label, seeds in galleries.items()}
    leader, own = next(iter(firsts.items()))
    shown = {label: gallery for label, gallery in firsts.items() if gallery.fits_over(own)}
    depths = own.true_depths().compressed()
    near, far = np.percentile(depths, [0.5, 99.5])
    scale = LogNorm(near / 1.1, far * 1.1)

    seed = ", with the first seed" if any(len(seeds) > 1 for seeds in galleries.values()) else ""
    reading = (
        f"({leader}), among {counted(len(own.names), 'scene')} of the {split} split{seed}. "
        "All panels share their scales. Red is too far, blue too near, and grey is not scored. "
        "A run's maps have no post-processing. They are reduced here, and abs_rel is from the full size."
    )
    places = range(len(own.pictured))
    kinds = [
        ("worst_scenes", "The worst scenes", places[:WORST], "The highest abs_rel"),
        ("typical_scenes", "Typical scenes", places[WORST:], f"The {' and the '.join(TYPICAL)} of abs_rel"),
    ]
    pictures: list[Block] = []
    for name, title, rows, which in kinds:
        if rows:
            sheet = _Sheet(shown, rows, scale)
            pictures.append(Picture(name, title, sheet.draw, f"{which} {reading}", sheet.height))
    if apart := [label for label in firsts if label not in shown]:
        pictures.append(Note(f"These pictures leave out {'; '.join(apart)}, for having another crop, rig or scenes."))
    return pictures


class _Sheet:
    """Two rows for each scene: the image over its ground truth, and then each method's depth over its error.

    The panels are placed in inches on one pair of axes, which is several times quicker than laying out many.
    """

    def __init__(self, shown: Mapping[str, Gallery], places: range, scale: LogNorm) -> None:
        self.shown, self.places, self.own = shown, places, next(iter(shown.values()))
        self.depth = ScalarMappable(scale, _DEPTH_COLOURS)
        self.error = ScalarMappable(Normalize(-_WORST_ERROR, _WORST_ERROR), _ERROR_COLOURS)
        self.panel_width = (_SHEET_WIDTH - _GAP) / (1 + len(shown)) - _GAP
        self.panel_height = self.panel_width * self.own.truths.shape[1] / self.own.truths.shape[2]
        self.scene_height = 2 * (self.panel_height + _TITLE) + _GAP
        self.height = _HEAD + len(places) * self.scene_height + _FOOT

    def draw(self, figure: Figure) -> None:
        """Fill an empty figure that is `height` inches high."""
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        for row, place in enumerate(self.places):
            for column, panels in enumerate(self._columns(place)):
                for level, (title, pixels) in enumerate(panels):
                    left = _GAP + column * (self.panel_width + _GAP)
                    top = _HEAD + row * self.scene_height + level * (self.panel_height + _TITLE) + _TITLE
                    extent = (left, left + self.panel_width, top + self.panel_height, top)
                    axes.imshow(pixels, extent=extent, aspect="auto", interpolation="none")
                    axes.text(left + self.panel_width / 2, top - 0.02, title, ha="center", va="bottom", size=7)
        axes.set(xlim=(0, _SHEET_WIDTH), ylim=(self.height, 0))

        bars = [figure.add_axes((left, 0.38 / self.height, 0.4, 0.1 / self.height)) for left in (0.05, 0.55)]
        bar = partial(figure.colorbar, orientation="horizontal", extend="both")
        bar(
            self.depth, bars[0], label=_distance_words(self.own), ticks=(*DISTANCES, 150), format="{x:g}"
        ).minorticks_off()
        bar(self.error, bars[1], label="Too near (−) or too far (+)", format=PercentFormatter(1))

    def _columns(self, place: int) -> list[list[tuple[str, np.ndarray]]]:
        """One scene's panels, each a title and its colours."""
        own, letters = self.own, int(17 * self.panel_width)
        name, unit = own.names[own.pictured[place]], own.units[place]
        true = own.true_depths()[place]
        columns = [[(name[-letters:], own.images[place]), (str(own.truth_kind), self.depth.to_rgba(true, bytes=True))]]
        for label, gallery in self.shown.items():
            position = list(gallery.names).index(name)
            predicted = unit / gallery.disparity(position, *true.shape)
            title = wrapped(label, letters) if place == self.places[0] else "Prediction"
            error = self.error.to_rgba(predicted / true - 1, bytes=True)
            depth = self.depth.to_rgba(predicted, bytes=True)
            columns.append([(title, depth), (f"Error: abs_rel {gallery.abs_rel[position]:.3f}", error)])
        return columns


def _distance_words(gallery: Gallery) -> str:
    return "Distance (metres)" if gallery.in_metres else "Distance (1 / disparity)"


def _by_distance(galleries: Mapping[str, list[Gallery]], split: str) -> list[Block]:
    """Each scene weighs the same, as in abs_rel, which is thus the bands' mean weighted by their shares."""
    sums = {label: np.concatenate([each.bands for each in seeds]).mean(axis=0) for label, seeds in galleries.items()}
    everyone = [gallery for seeds in galleries.values() for gallery in seeds]
    if constants := [each.constant_bands for each in everyone if len(each.constant_bands)]:
        sums[_BASELINE] = constants[0].mean(axis=0)
    shares = next(iter(sums.values()))[0]
    kept = np.flatnonzero(np.min([each[0] for each in sums.values()], axis=0) >= _FEWEST_PIXELS)
    names = [f"{low:g}–{high:g}" for low, high in zip((0, *DISTANCES), DISTANCES, strict=False)]
    bands = np.array([*names, f"over {DISTANCES[-1]}"])[kept]
    errors = {label: each[1:, kept] / each[0, kept] for label, each in sums.items()}  # absolute, then signed
    distance = _distance_words(everyone[0])

    def draw(figure: Figure) -> None:
        panels, lines = figure.subplots(2, sharex=True), {}
        ticks = [f"{band}\n{share:.1%}" for band, share in zip(bands, shares[kept], strict=True)]
        for (label, rows), marker in zip(errors.items(), cycle("oxs^")):
            style = {"color": GREY, "linestyle": "--"} if label == _BASELINE else {}
            for axes, values in zip(panels, rows, strict=True):
                [lines[label]] = axes.plot(ticks, values, marker=marker, **style)
        panels[0].set(ylabel="abs_rel", ylim=(0, None))
        panels[1].axhline(0, color=GREY, linewidth=0.6)
        panels[1].yaxis.set_major_formatter(PercentFormatter(1))
        panels[1].tick_params("x", labelsize=7)
        panels[1].set(ylabel="Too far (+) or near (−)", xlabel=f"{distance}, and its share of the pixels")
        add_legend(figure, lines)

    caption = f"By true distance, on the {split} split, over all seeds. Each scene weighs the same."
    columns = {distance: bands, "Share of pixels": shares[kept], **{label: rows[0] for label, rows in errors.items()}}
    frame = pd.DataFrame(columns).astype(dict.fromkeys(list(columns)[1:], float))
    return [
        Picture("error_by_distance", "Error by distance", draw, f"{caption} Below is the mean signed error.", 3.6),
        Table("abs_rel_by_distance", "abs_rel by distance", frame, caption),
    ]
