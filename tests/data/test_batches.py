import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roadsweep.data.batches import OrderedBatches, ShuffledBatches
from roadsweep.data.samples import Samples

CPU = torch.device("cpu")
sizes = given(st.integers(1, 60), st.integers(1, 12), st.integers(1, 4))


def numbered(count):
    frames = np.arange(count + 1, dtype=np.uint8).repeat(3).reshape(-1, 1, 1, 3)
    return Samples(frames, np.arange(count)[:, None] + np.arange(2), {"number": np.arange(count, dtype=np.float32)})


def order(batches):
    return [batch["index"].tolist() for batch in batches]


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_frames_and_targets_belong_together(device):
    for batch in ShuffledBatches(numbered(20), 6, torch.device(device), 0, lambda: (0, 0)):
        assert batch["number"].tolist() == batch["index"].tolist()
        assert batch["frames"][:, :, 0, 0, 0].tolist() == [[index, index + 1] for index in batch["index"].tolist()]


@sizes
def test_an_epoch_has_every_sample_in_batches_of_one_size(count, batch_size, world):
    shares = [
        ShuffledBatches(numbered(count), batch_size, CPU, 0, lambda: (3, 0), rank, world) for rank in range(world)
    ]
    indices = np.array([order(share) for share in shares])
    assert indices.shape[1] == len(shares[0])
    assert set(indices.flat) == set(range(count))


def test_the_order_follows_seed_and_epoch_and_resumes_anywhere():
    def batches(seed, epoch, done):
        return order(ShuffledBatches(numbered(40), 4, CPU, seed, lambda: (epoch, done)))

    assert batches(0, 1, 3) == batches(0, 1, 0)[3:]
    assert batches(0, 2, 0) != batches(0, 1, 0) != batches(1, 1, 0)


@sizes
def test_scoring_sees_the_same_batches_on_any_number_of_processes(count, batch_size, world):
    shares = [order(OrderedBatches(numbered(count), batch_size, CPU, rank, world)) for rank in range(world)]
    assert len({len(share) for share in shares}) == 1
    together = sorted(batch for share in shares for batch in share if batch)
    assert together == order(OrderedBatches(numbered(count), batch_size, CPU))
