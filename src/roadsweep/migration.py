"""Work that an earlier release stored, brought up to today's format as it is read. Nothing is rewritten on disk.

This file holds facts about those releases, so its tables must not follow later changes to the code.
"""

from typing import Any

FORMAT = 2  # of everything stored in run and sweep folders
READABLE_FORMATS = (1, 2)

Record = dict[str, Any]

# Format 1's module paths. Users' own YAML files may hold them too.
_MOVED = {
    "roadsweep.data.steering.SteeringData": "roadsweep.steering.data.SteeringData",
    "roadsweep.data.synthetic.road": "roadsweep.steering.data.synthetic_road",
    "roadsweep.tasks.steering.SteeringTask": "roadsweep.steering.SteeringTask",
    "roadsweep.tasks.augment.MirrorDrive": "roadsweep.steering.module.MirrorDrive",
    "roadsweep.data.stereo.StereoData": "roadsweep.depth.data.StereoData",
    "roadsweep.data.stereo_synthetic.synthetic_pairs": "roadsweep.depth.data.synthetic_pairs",
    "roadsweep.tasks.depth.DepthTask": "roadsweep.depth.DepthTask",
    "roadsweep.tasks.augment.MirrorPair": "roadsweep.depth.module.MirrorPair",
    "roadsweep.tasks.augment.ZoomPair": "roadsweep.depth.module.ZoomPair",
    "roadsweep.tasks.augment.Chain": "roadsweep.training.augment.Chain",
    "roadsweep.tasks.augment.Relight": "roadsweep.training.augment.Relight",
    "roadsweep.tasks.schedules.Constant": "roadsweep.training.budget.Constant",
    "roadsweep.tasks.schedules.Halving": "roadsweep.training.budget.Halving",
    "roadsweep.tasks.schedules.Cosine": "roadsweep.training.budget.Cosine",
}

# The settings that format 1 lacked, with the values that give its behaviour.
_ADDED: Record = {"minimize": [], "maximize": [], "callbacks": {}, "init_from": None, "accept_code": False}
_ADDED_BY_TASK: dict[str, Record] = {
    "steering": {"monitor": "val/mse", "path_settings": []},
    "depth": {"monitor": "val/abs_rel", "path_settings": ["data.eval_root", "data.eval_list", "data.source.pair_list"]},
}
_ADDED_TO_TABLES = ("speed_column", "speed_unit", "throttle_column")  # of `data.source`, all null

_DRIVING_SETTINGS = ("horizon", "curvature_per_rad", "camera_height_m", "field_of_view_degrees", "max_offset_m")

_TASK_TARGETS = {"steering": "roadsweep.steering.SteeringTask", "depth": "roadsweep.depth.DepthTask"}
_COMPARED_SETTINGS = {
    "steering": ("whole_drives",),
    "depth": ("protocol", "laser_cap_m", "laser_crop", "focal_px", "baseline_m", "val_fraction"),
}


def migrated_config(config: Record) -> Record:
    """A config of any format, resolved or not. Only format 1 has a `task_name`."""
    config = _with_moved_targets(config)
    if (task := config.pop("task_name", None)) is None:
        return config
    if (source := (config.get("data") or {}).get("source") or {}).get("format") == "steering_csv":
        source |= {key: None for key in _ADDED_TO_TABLES if key not in source}
    if source.get("_target_") == "roadsweep.formats.stereo_folder.read_stereo_folder":
        source.setdefault("pool", True)  # folders named train, val and test were clips like any other
    added = _ADDED | _ADDED_BY_TASK.get(task, {})
    if (data := config.get("data", {})).get("_target_") == _MOVED["roadsweep.data.steering.SteeringData"]:
        driving = {"score": data.get("name") != "synthetic_road", **dict.fromkeys(_DRIVING_SETTINGS)}
        config["data"] = data | {"driving": driving, "recovery": {"seconds": 0.55, "side_cameras": False}} | data
    return config | {key: value for key, value in added.items() if key not in config}


def migrated_result(record: Record, stored_format: int) -> Record:
    """The contents of a `result.json`."""
    if stored_format == FORMAT:
        return record
    config, task = migrated_config(record["config"]), record["task"]
    compared = {f"data.{key}": config["data"].get(key) for key in _COMPARED_SETTINGS[task]}
    if task == "depth":
        compared["reference"] = record["data"].get("validation_reference")
    maximized = [name for name in record["metrics"] if name.endswith(("a1", "a2", "a3"))]
    return record | {"config": config, "comparability": compared, "maximized": maximized}


def migrated_card(card: Record) -> Record:
    """The card in a checkpoint."""
    if card["format"] == FORMAT:
        return card
    return card | {"task_settings": {"_target_": _TASK_TARGETS.get(card["task"], "")}, "format": FORMAT}


def _with_moved_targets(setting: Any) -> Any:
    if isinstance(setting, list):
        return [_with_moved_targets(item) for item in setting]
    if not isinstance(setting, dict):
        return setting
    moved = {key: _with_moved_targets(value) for key, value in setting.items()}
    if isinstance(target := moved.get("_target_"), str):
        moved["_target_"] = _MOVED.get(target, target)
    return moved
