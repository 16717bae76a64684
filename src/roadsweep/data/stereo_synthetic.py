"""The embedded stereo data: rendered once into the cache, then read like any other."""

from functools import partial
from pathlib import Path

from roadsweep.data.cache import cached_folder
from roadsweep.errors import ConfigError
from roadsweep.formats.stereo import StereoPair
from roadsweep.formats.stereo_folder import read_stereo_folder
from roadsweep.formats.synthetic_stereo import write_evaluation, write_pairs

TEST_SCENES = 12
_VERSION = 1  # raise it when the rendering changes


def synthetic_pairs(pairs: int) -> list[StereoPair]:
    if pairs < 2:
        raise ConfigError(f"data.source.pairs={pairs} is too few: one pair trains and one validates, at the least.")
    return read_stereo_folder(cached_folder(f"synthetic-stereo{_VERSION}-{pairs}", partial(write_pairs, pairs=pairs)))


def synthetic_eval_root() -> Path:
    return cached_folder(f"synthetic-stereo{_VERSION}-test", partial(write_evaluation, scenes=TEST_SCENES))
