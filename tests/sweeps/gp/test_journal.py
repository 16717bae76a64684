import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from roadsweep.sweeps.gp.journal import Journal
from roadsweep.sweeps.gp.space import Choice, Space
from roadsweep.sweeps.gp.study import Observation

SPACE = Space({"width": Choice.of([4, 8, 16, 32, 64])})
HISTORY = [
    Observation({"width": 16}, "complete", {"val/mse": 0.5}),
    Observation({"width": 4}, "pruned", {"val/mse": 0.9}),
    Observation({"width": 32}, "diverged"),
    Observation({"width": 8}),
    Observation({"width": 64}, "complete", {"val/mse": 0.1}),
]


def test_optuna_reads_the_values_after_a_crash_left_half_a_line_and_a_lock(tmp_path):
    path = tmp_path / "journal.log"
    path.write_text('{"op_code":0,"worker')
    (tmp_path / "journal.log.lock").symlink_to(path)

    journal = Journal(path, SPACE, ["lcb-s0"], ["val/mse"])
    journal.update("lcb-s0", HISTORY[:1])
    journal.update("lcb-s0", HISTORY)

    study = optuna.load_study(study_name="lcb-s0", storage=JournalStorage(JournalFileBackend(str(path))))
    assert [(trial.params["width"], trial.state.name, trial.value) for trial in study.trials] == [
        (16, "COMPLETE", 0.5),
        (4, "PRUNED", 0.9),
        (32, "FAIL", None),
        (8, "RUNNING", None),
        (64, "COMPLETE", 0.1),
    ]
    journal.update("lcb-s0", [*HISTORY[:3], Observation({"width": 8}, "complete", {"val/mse": 0.3}), HISTORY[4]])
    assert [trial.value for trial in study.trials[3:]] == [0.3, 0.1]
