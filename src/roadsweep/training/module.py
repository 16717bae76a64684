"""What Lightning trains: the module that each task builds on, and the data that it is fed."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, LightningModule
from torch import Tensor, nn

from roadsweep import fusion
from roadsweep.data.batches import Batch, OrderedBatches, ShuffledBatches
from roadsweep.data.samples import Samples
from roadsweep.networks.inputs import unit_range

Step = Callable[[Batch], dict[str, Tensor]]

_WARM_UP_PASSES = 2  # compiling and choosing cuDNN's algorithms cannot be captured in a CUDA graph


class TaskModule(LightningModule):
    """Trains the network that it is handed. A subclass names its `target` and says how a batch becomes loss terms.

    Lightning's hooks and `self.log` work as usual while it fits. The task's metrics and the test are its scorer's.
    """

    target: str  # the batch's tensor that augmentation changes along with the frames

    def __init__(
        self,
        network: nn.Module,
        loss: nn.Module,
        augment: nn.Module,
        optimizer: Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer],
    ) -> None:
        super().__init__()
        self.network, self.loss, self.augment, self.optimizer = network, loss, augment, optimizer
        self.compiled = self.must_compile = self.cuda_graph = False  # chosen for each run
        self._step: Step | None = None

    def prepare(self, data: Any) -> None:
        """Called once before training, for parts that must know something of the data."""

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """`loss`, which is minimised, and any parts of it worth logging. `frames` are (N, K, 3, H, W) in [0, 1]."""
        raise NotImplementedError

    def _augmented_loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        with fusion.compiling(self.compiled, required=self.must_compile):
            with torch.autocast(batch["frames"].device.type, enabled=False):
                frames, targets = self.augment(unit_range(batch["frames"]), batch[self.target])
            terms = self.loss_terms(batch | {"frames": frames, self.target: targets})
        return {name: term if name == "loss" else term.detach() for name, term in terms.items()}

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        if self._step is None:
            self._step = self._augmented_loss_terms
            if self.cuda_graph:
                self._step = GraphedStep(self._step, self, batch)
        return self._step(batch)

    def validation_step(self, batch: Batch) -> None:
        """Override this to log metrics of your own. `frames` are (N, K, 3, H, W) in [0, 1], as in `loss_terms`."""

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        # Training converts its frames later, so that a CUDA graph includes that work.
        return batch if self.trainer.training else batch | {"frames": unit_range(batch["frames"])}

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # batches are gathered on the device

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if not self.cuda_graph:
            super().backward(loss, *args, **kwargs)

    def optimizer_zero_grad(self, *args: Any) -> None:
        if not self.cuda_graph:
            super().optimizer_zero_grad(*args)

    def on_validation_model_zero_grad(self) -> None:
        """A graph needs its gradients to stay where they are."""

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = self.optimizer(self.parameters())
        if self.trainer.gradient_clip_val:
            # In mixed precision, Lightning refuses to clip for a fused optimiser that offers to unscale by itself.
            optimizer._step_supports_amp_scaling = False  # type: ignore[attr-defined]
        return optimizer


class GraphedStep:
    """Forward and backward replayed as one CUDA graph: small networks' kernels take less time than launching them.

    Each call overwrites the gradients of `owner`'s parameters, and the loss terms that the last call returned.
    """

    def __init__(self, step: Step, owner: nn.Module, batch: Batch) -> None:
        self._inputs = {name: tensor.clone() for name, tensor in batch.items() if tensor.is_cuda}
        mixed, dtype = torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")

        def forward_and_backward() -> dict[str, Tensor]:
            owner.zero_grad()
            with torch.autocast("cuda", dtype, enabled=mixed, cache_enabled=False):
                terms = step(self._inputs)
            terms["loss"].backward()
            return {name: term.detach() for name, term in terms.items()}

        statistics = [buffer.clone() for buffer in owner.buffers()]
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.autocast("cuda", enabled=False), torch.random.fork_rng([batch["frames"].device]):
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_PASSES):
                    forward_and_backward()
            with torch.cuda.graph(self._graph, stream=stream):
                self._terms = forward_and_backward()
        for buffer, saved in zip(owner.buffers(), statistics, strict=True):
            buffer.copy_(saved)  # warming up moved batch norm's running statistics

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        for name, tensor in self._inputs.items():
            tensor.copy_(batch[name])
        self._graph.replay()
        return self._terms


class SamplesModule(LightningDataModule):
    """Hands a run's samples to Lightning."""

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
