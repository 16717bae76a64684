"""Another method's disparity or depth maps, scored on the test scenes just as our networks are. It needs no torch."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from roadsweep.data.samples import spread
from roadsweep.depth import MAP_VALUES, MEDIAN_SCALED
from roadsweep.depth.cameras import Cameras, UnknownCameraError, given_camera
from roadsweep.depth.gallery import read_gallery
from roadsweep.depth.map_values import Evidence, as_disparity
from roadsweep.depth.protocol import PROTOCOL_KEYS, EvaluationScenes, ProtocolSettings
from roadsweep.depth.scene_scores import SceneScores
from roadsweep.depth.scenes import Scene
from roadsweep.errors import ConfigError, DataError
from roadsweep.formats.faults import damage_error
from roadsweep.formats.kitti_depth import CROPPED_SIZE
from roadsweep.formats.predicted_maps import filled, find_maps, read_predicted
from roadsweep.formats.stereo import some_of
from roadsweep.runs.evaluation import OutsideMethod, OutsideScores
from roadsweep.runs.run import RunFolder, RunResult
from roadsweep.runs.targets import shipped_configs
from roadsweep.training.command import yaml_contents

_KEYS = (*PROTOCOL_KEYS, "focal_px", "baseline_m", "skip_damaged")
_EVIDENCE_SCENES = 16
_IMAGE_SIZE = (192, 320)  # at least as large as a gallery keeps them


def score_maps(
    folder: Path, changes: Mapping[str, Any], values: str | None = None, median_scaling: bool = False
) -> OutsideScores:
    """`Task.score_outside`. `values` is one of `MAP_VALUES`, or None if the ground truth is to show which."""
    if values not in (None, *MAP_VALUES):
        raise ConfigError(f"--values is one of {', '.join(MAP_VALUES)}, not {values!r}.")
    settings = _settings(changes)
    evaluation = _test_scenes(settings)
    split = evaluation.split(*_IMAGE_SIZE)
    if (faults := evaluation.faults + split.faults) and not settings["skip_damaged"]:
        raise damage_error(faults)
    warnings = evaluation.warnings(scored=len(split.scenes))

    maps = find_maps(folder, [scene.name for scene in evaluation.scenes])
    kept = np.flatnonzero([scene.name in maps.files for scene in split.scenes])
    if missing := [scene.name for scene in split.scenes if scene.name not in maps.files]:
        cause = f"{folder} has no map for {len(missing):,} of the {len(split.scenes):,} scenes: {some_of(missing)}."
        if not (settings["skip_damaged"] and len(kept)):
            raise DataError(f"{cause} Add them, or score the rest with data.skip_damaged=true.")
        warnings.append(f"{cause} The scores do not compare with those of the whole set.")
    if maps.extra:
        warnings.append(
            f"These maps are of no scene, and are not scored: {some_of([each.name for each in maps.extra])}."
        )

    scenes = [split.scenes[index] for index in kept]
    tried = [scenes[index] for index in spread(np.arange(len(scenes)), _EVIDENCE_SCENES)]
    evidence = Evidence.of(tried, [_read(maps.files[scene.name], scene)[0] for scene in tried])
    reading = values or evidence.plain_reading(any_scale=median_scaling)
    warnings += evidence.doubts(reading, any_scale=median_scaling)

    variant = MEDIAN_SCALED if median_scaling else "none"
    scores = SceneScores(scenes, replace(split.samples, rows=split.samples.rows[kept]))
    rows, gaps = [], []
    for index, scene in enumerate(scenes):
        predicted, width = _read(maps.files[scene.name], scene)
        disparity = as_disparity(predicted, reading, scene, width)
        disparity[np.isinf(disparity)] = np.nan
        gaps.append(np.isnan(disparity).mean())
        disparity = filled(disparity) if gaps[-1] else disparity
        rows += scores.rows(index, {variant: scene.median_scaled(disparity) if median_scaling else disparity})
    if any(gaps):
        warnings.append(
            f"{100 * np.mean(gaps):.2g}% of the maps' pixels have no value above zero. "
            "Each was given the farther of the values beside it."
        )

    table = pd.DataFrame(rows).set_index("index")
    read_as = MAP_VALUES[reading]
    if median_scaling:
        read_as = f"{'depth' if reading == 'depth' else 'disparity'} of any scale"
    return OutsideScores(
        description=f"read as {read_as}, on {settings['eval_root']} ({settings['protocol']} protocol)",
        settings=settings | {"values": reading},
        samples=len(scenes),
        skipped=len(faults),
        metrics=scores.metrics(table, "test"),
        warnings=warnings,
        aid="median-scaled" if median_scaling else None,
        table=scores.table(table),
        gallery=vars(scores.gallery(table)),
    )


def _settings(changes: Mapping[str, Any]) -> dict[str, Any]:
    """There are no pairs, so the scenes' camera may be given under either of its names."""
    given = {key.replace("eval_focal", "focal").replace("eval_base", "base"): value for key, value in changes.items()}
    if unknown := [key for key in given if key not in _KEYS]:
        allowed = ", ".join(f"data.{key}" for key in _KEYS)
        raise ConfigError(f"data.{unknown[0]} has no bearing on --predictions. These do: {allowed}.")
    if not given.get("eval_root"):
        raise ConfigError("--predictions needs the scenes and their ground truth: add data.eval_root=DIR.")
    defaults = yaml_contents(shipped_configs() / "data" / "base_stereo.yaml")
    return {key: given.get(key, defaults[key]) for key in _KEYS}


def _test_scenes(settings: Mapping[str, Any]) -> EvaluationScenes:
    protocol = ProtocolSettings(**{key: settings[key] for key in PROTOCOL_KEYS})
    camera = given_camera(settings["focal_px"], settings["baseline_m"])
    try:
        return EvaluationScenes(protocol, Cameras(for_scenes=camera))
    except UnknownCameraError as error:
        raise UnknownCameraError(error.cause, prefix="data.") from None


def _read(path: Path, scene: Scene) -> tuple[np.ndarray, int]:
    """A map of the whole scene, and the scene's own width."""
    values, size = read_predicted(path), scene.truth().shape
    if values.shape == CROPPED_SIZE != size:
        raise DataError(
            f"{path} has the size of KITTI's benchmark crop, 1216×352, so it may not show the whole scene. If it is "
            f"that crop, put it back into {size[1]}×{size[0]} with zeros around it. If it is not, resize it."
        )
    return values, size[1]


def difference_of_tests(method: OutsideMethod, run: RunFolder, result: RunResult) -> str | None:
    """`Task.outside_obstacle`."""
    theirs, ours = (read_gallery(each.gallery_file("test")) for each in (method.folder, run))
    if not (theirs and ours):  # as with a run that was stored without one
        settings = result.config["data"]
        differing = [f"data.{key}" for key in PROTOCOL_KEYS if settings.get(key) != method.settings[key]]
        camera = settings.get("eval_focal_px") or settings.get("focal_px")
        differing += ["camera"] * (camera != method.settings["focal_px"])
        return f"they were scored with another {differing[0]}" if differing else None
    if not np.array_equal(theirs.names, ours.names):
        return "they were not scored on the same scenes"
    # Each scene's share of pixels at each true distance changes with the ground truth, the camera, cap and crop.
    if not np.allclose(theirs.bands[:, 0], ours.bands[:, 0], rtol=0, atol=1e-6):
        return "their scenes have the same names, but another ground truth, camera, cap or crop"
    return None
