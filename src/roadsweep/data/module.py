"""Hands a run's samples to Lightning."""

from pytorch_lightning import LightningDataModule

from roadsweep.data.batches import OrderedBatches, ShuffledBatches
from roadsweep.data.samples import Samples


class SamplesModule(LightningDataModule):
    def __init__(self, train: Samples, val: Samples | None, batch_size: int, seed: int) -> None:
        super().__init__()
        self.train, self.val, self.batch_size, self.seed = train, val, batch_size, seed

    def train_dataloader(self) -> ShuffledBatches:
        trainer = self.trainer
        assert trainer is not None

        def position() -> tuple[int, int]:
            epoch = 0 if getattr(trainer, "overfit_batches", 0) else trainer.current_epoch
            return epoch, trainer.fit_loop.epoch_loop.batch_progress.current.completed

        device = trainer.strategy.root_device
        return ShuffledBatches(
            self.train, self.batch_size, device, self.seed, position, trainer.global_rank, trainer.world_size
        )

    def val_dataloader(self) -> OrderedBatches:
        trainer = self.trainer
        assert trainer is not None and self.val is not None
        device = trainer.strategy.root_device
        return OrderedBatches(self.val, self.batch_size, device, trainer.global_rank, trainer.world_size)
