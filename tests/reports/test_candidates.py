import shutil

import pytest

from roadsweep.errors import FolderError
from roadsweep.reports.candidates import distinct
from roadsweep.reports.groups import groups_of, title_of
from roadsweep.reports.sources import read_sources
from roadsweep.runs.files import locked
from tests.reports.synthetic import depth_run, grid, search, steering_run
from tests.reports.test_verdict import judged


def test_loose_runs_that_differ_only_in_seed_are_one_candidate(tmp_path):
    for number, (model, lr, seed) in enumerate(
        [("jnet", 0.1, 0), ("jnet", 0.1, 1), ("jnet", 0.1, 1), ("st_lstm", 1, 0)]
    ):
        steering_run(tmp_path / f"day/{number}", lr, {"model": model, "optimizer.lr": lr}, seed)
    (group,) = groups_of(read_sources([tmp_path]))
    assert [(each.label, len(each.runs)) for each in group.ranking] == [
        ("model=jnet, optimizer.lr=0.1", 2),
        ("model=st_lstm, optimizer.lr=1", 1),
    ]


def test_a_lone_run_goes_by_its_name(tmp_path):
    steering_run(tmp_path, 0.1, name="<b>=1+1")
    assert read_sources([tmp_path])[0].candidates[0].label == "<b>=1+1"


def test_other_data_other_frames_and_other_tasks_are_kept_apart(tmp_path):
    steering_run(tmp_path / "a", 0.1)
    steering_run(tmp_path / "b", 0.1, {"optimizer.lr": 1})
    steering_run(tmp_path / "c", 0.1, data={"fingerprint": "another road"})
    steering_run(tmp_path / "d", 0.1, {"data.split": 0.1}, samples={"train": 700, "val": 100, "test": 200})
    depth_run(tmp_path / "e", 0.1, {})
    steering_run(tmp_path / "f", 0.1, {"data.whole_drives": {"val": ["another"]}})
    assert sorted(len(group.ranking) for group in groups_of(read_sources([tmp_path]))) == [1, 1, 1, 1, 2]


@pytest.mark.parametrize(
    ("second", "fingerprint", "told"),
    [
        ({"data.root": "/b"}, "two", ["data.root=/a", "data.root=/b"]),
        ({"data.max_rows": 9}, "two", ["data.max_rows=null", "data.max_rows=9"]),
        ({}, "two", ["fingerprint=one", "fingerprint=two"]),
        ({"data.root": "/moved", "data.whole_drives": "b"}, "one", ["data.whole_drives=null", "data.whole_drives=b"]),
    ],
)
def test_groups_on_one_format_are_titled_by_what_parts_them(tmp_path, second, fingerprint, told):
    steering_run(tmp_path / "a", 0.1, {"data.root": "/a"}, data={"fingerprint": "one"})
    steering_run(tmp_path / "b", 0.1, {"data.root": "/a"} | second, data={"fingerprint": fingerprint})
    groups = groups_of(read_sources([tmp_path]))
    assert [title_of(each, groups) for each in groups] == [f"Steering on synthetic_road ({fact})" for fact in told]
    assert title_of(groups[0], groups[:1]) == "Steering on synthetic_road"


def test_the_accelerator_and_the_datas_place_make_no_other_candidate(tmp_path):
    for seed, (accelerator, place) in enumerate([("cpu", "/here"), ("auto", "/there")]):
        steering_run(tmp_path / str(seed), 0.1, {"trainer.accelerator": accelerator, "data.root": place}, seed)
    (source,) = read_sources([tmp_path])
    assert [len(each.runs) for each in source.candidates] == [2]


def test_a_folder_reached_twice_counts_once(tmp_path):
    sweep = grid(tmp_path / "sweep", "model", {"jnet": 0.1}, seeds=[0])
    (source,) = read_sources([tmp_path, sweep, sweep / "0-0"])
    assert len(source.candidates) == 1


def test_shared_starting_trials_count_once(tmp_path):
    (source,) = read_sources([search(tmp_path, ("lcb", "ei"), n_trials=3, n_initial=2)])
    assert len(distinct(source.ranking())) == len(groups_of([source])[0].ranking) == 2 + 1 + 1


def test_running_interrupted_and_waiting_are_told_apart(tmp_path):
    grid(tmp_path, "optimizer.lr", dict.fromkeys([1, 2, 3], 0.1), seeds=[0], status="interrupted")
    shutil.rmtree(tmp_path / "2-0")
    with locked(tmp_path / "0-0"):
        statuses = [each.status for each in read_sources([tmp_path])[0].candidates]
    assert statuses == ["running", "interrupted", "waiting"]


@pytest.mark.parametrize("name", [".", "missing"])
def test_a_folder_without_runs_is_refused(tmp_path, name):
    with pytest.raises(FolderError, match="holds no run and no sweep"):
        read_sources([tmp_path / name])


def labels_in(folder):
    return [each.label for source in read_sources([folder]) for each in source.candidates]


@pytest.mark.parametrize("status", ["failed", "diverged", "pruned", "interrupted"])
@pytest.mark.parametrize(("seed", "code"), [(1, "aaaaaaaa"), (2, "aaaaaaaa"), (1, "bbbbbbbb")])
def test_an_incomplete_loose_run_hides_no_complete_one(tmp_path, status, seed, code):
    for number in (0, 1):
        steering_run(tmp_path / str(number), 0.1, seed=number, code={"net": "aaaaaaaa"}, frames=10)
    steering_run(tmp_path / "2", 0.1, seed=seed, code={"net": code}, status=status, frames=10)
    (group,) = groups_of(read_sources([tmp_path]))
    assert [[run.path.name for run in each.runs] for each in group.ranking] == [["0", "1"]]


def test_each_version_of_the_users_code_is_a_candidate(tmp_path):
    for seed, code in enumerate([{"net": "aaaaaaaa", "same": "1"}, {"net": "bbbbbbbb", "same": "1"}, {}]):
        steering_run(tmp_path / str(seed), 0.1 + seed, seed=seed, code=code)
    assert labels_in(tmp_path) == ["code=net@aaaaaa", "code=net@bbbbbb", "code=unrecorded"]
    _, words = judged(tmp_path)
    assert "These runs were trained with different versions of net." in words
    assert "roadsweep train" not in words  # it could train only today's version


@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        (
            {"optimizer": {"_target_": "torch.optim.AdamW", "lr": 0.001}},
            {"optimizer": {"_target_": "torch.optim.SGD", "lr": 0.01, "momentum": 0.9}},
            ["optimizer=AdamW", "optimizer=SGD"],
        ),
        (
            {"loss": {"_target_": "torch.nn.MSELoss"}},
            {"loss": {"_target_": "torch.nn.HuberLoss", "delta": 0.1}},
            ["loss=MSELoss", "loss=HuberLoss"],
        ),
        ({}, {"callbacks": {"swa": {"_target_": "my.Average", "start": 3}}}, ["callbacks=none", "callbacks=swa"]),
        ({"init_from": None}, {"init_from": "/home/me/outputs/base"}, ["init_from=null", "init_from=base"]),
        ({"init_from": "/r/a/best.ckpt"}, {"init_from": "/r/b/best.ckpt"}, [f"init_from={x}/best.ckpt" for x in "ab"]),
        (
            {"data.height": 32, "model.height": 32},
            {"data.height": 64, "model.height": 64},
            ["data.height=32", "data.height=64"],
        ),
    ],
)
def test_loose_runs_get_short_labels(tmp_path, first, second, labels):
    steering_run(tmp_path / "a", 0.1, first, frames=10)
    steering_run(tmp_path / "b", 0.1, second, frames=10)
    assert labels_in(tmp_path) == labels


def test_a_run_that_never_hashed_its_images_compares_with_one_that_did(tmp_path):
    steering_run(tmp_path / "a", 0.1, seed=0)
    steering_run(tmp_path / "b", 0.1, seed=1, data={"fingerprint": "road", "content": "11111111"})
    steering_run(tmp_path / "c", 0.2, {"optimizer.lr": 1})
    (group,) = groups_of(read_sources([tmp_path]))
    assert [len(each.runs) for each in group.ranking] == [2, 1]


def test_replaced_images_make_a_group_that_says_so(tmp_path):
    for content in ("11111111", "22222222"):
        steering_run(tmp_path / content, 0.1, data={"fingerprint": "road", "content": content})
    groups = groups_of(read_sources([tmp_path]))
    title = "Steering on synthetic_road (same file names but other images, version 222222)"
    assert title_of(groups[1], groups) == title
