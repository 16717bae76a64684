from roadsweep.cli.summary import metrics_table


def test_each_split_and_post_processing_has_a_row_above_its_constant():
    metrics = {"model/parameters": 9, "test/constant_rms": 8, "test/flip/rms": 5, "test/rms": 6.12345}
    metrics |= {"test/a1": 0.5, "test/constant_a1": 0.25, "val/rms": 3, "val/constant_rms": 4}
    assert [" ".join(line.split()) for line in metrics_table(metrics)] == [
        "rms a1",
        "val 3",
        "val, constant 4",
        "test 6.123 0.5",
        "test, flip 5",
        "test, constant 8 0.25",
    ]
