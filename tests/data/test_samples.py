import numpy as np

from roadsweep.data.samples import spread


def test_spread_covers_the_whole_range():
    assert spread(np.arange(100), 4).tolist() == [0, 25, 50, 75]
    assert spread(np.arange(2), 4).tolist() == [0, 1]
