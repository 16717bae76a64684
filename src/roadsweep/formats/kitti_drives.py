"""Which KITTI raw drives each protocol trains on, after the split lists of Godard et al. 2017 and Eigen et al. 2014."""


def _drives(numbers_by_day: dict[str, str]) -> frozenset[str]:
    return frozenset(f"{day}_drive_{n:0>4}_sync" for day, numbers in numbers_by_day.items() for n in numbers.split())


TRAINING_DRIVES = {
    "kitti2015": _drives(
        {
            "2011_09_26": "1 2 20 23 35 39 48 52 60 61 64 79 86 87 91 93 95 106 113 117",
            "2011_09_28": "1",
            "2011_09_29": "26",
            "2011_09_30": "16 18 20 27 28 33 34",
            "2011_10_03": "27 34 42",
        }
    ),
    "eigen": _drives(
        {
            "2011_09_26": "1 5 11 14 15 17 18 19 22 28 32 35 39 51 57 60 61 70 79 87 91 95 104 113",
            "2011_09_28": "1",
            "2011_09_29": "4 26",
            "2011_09_30": "20 28 33 34",
            "2011_10_03": "34 42",
        }
    ),
}
_EIGEN_TEST_DRIVES = _drives(
    {
        "2011_09_26": "2 9 13 20 23 27 29 36 46 48 52 56 59 64 84 86 93 96 101 106 117",
        "2011_09_28": "2",
        "2011_09_29": "71",
        "2011_09_30": "16 18 27",
        "2011_10_03": "27 47",
    }
)
# Both protocols divide the same 61 drives. KITTI 2015's scenes are renamed frames of those it does not train on.
EVALUATION_DRIVES = {
    "kitti2015": (TRAINING_DRIVES["eigen"] | _EIGEN_TEST_DRIVES) - TRAINING_DRIVES["kitti2015"],
    "eigen": _EIGEN_TEST_DRIVES,
}
