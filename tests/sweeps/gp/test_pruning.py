from roadsweep.sweeps.gp.pruning import pruning_rule

RIVALS = [[level + 2, level + 1, level] for level in (1, 2, 3, 4, 5)]


def test_the_bar_is_the_rivals_percentile_at_the_same_validation():
    median, quartile = pruning_rule("median", 0, RIVALS), pruning_rule("quartile", 0, RIVALS)
    assert [median(1, value) for value in (3.9, 4.0, 4.1)] == [False, False, True]
    assert [quartile(1, value) for value in (2.9, 3.0, 3.1)] == [False, False, True]


def test_the_warm_up_is_spared():
    should_prune = pruning_rule("median", 2, RIVALS)
    assert [should_prune(index, 100) for index in (0, 1, 2, 2)] == [False, False, True, True]


def test_a_rival_counts_with_its_best_so_far_even_after_it_has_stopped():
    should_prune = pruning_rule("median", 0, [[3, 1, 9]])
    assert should_prune(2, 1.5)
    assert should_prune(10, 1.5)
    assert not should_prune(10, 0.5)


def test_nothing_is_pruned_without_a_rival():
    assert not pruning_rule("quartile", 0, [])(5, 1e9)


def test_where_more_is_better_the_lower_trial_is_pruned():
    should_prune = pruning_rule("median", 0, [[0.5, 0.8, 0.7], [0.4, 0.6, 0.9]], maximized=True)
    assert [should_prune(2, accuracy) for accuracy in (0.84, 0.86)] == [True, False]


def test_the_leader_must_match_every_rival():
    should_prune = pruning_rule("leader", 0, RIVALS)
    assert [should_prune(1, value) for value in (1.9, 2.0, 2.1)] == [False, False, True]


def test_a_withheld_value_is_the_worst_and_keeps_its_place_in_the_curve():
    should_prune = pruning_rule("median", 0, [[None, 5, 1], [None, 5, 1]])
    assert [should_prune(index, float("nan")) for index in (0, 1)] == [False, True]
    assert [should_prune(index, 4) for index in (0, 1, 2)] == [False, False, True]
