"""What steering and depth training share."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from roadsweep import fusion
from roadsweep.networks.inputs import unit_range
from roadsweep.tasks.graphs import GraphedStep


class Task(LightningModule):
    """Trains the network that it is handed. A subclass says how a batch becomes loss terms.

    `score` turns a validation batch into table rows. After each validation, `validation_rows` holds
    those of every process.
    """

    def __init__(
        self,
        network: nn.Module,
        loss: nn.Module,
        augment: nn.Module,
        optimizer: Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer],
        score: Callable[[nn.Module, Any], pd.DataFrame] | None = None,
        compiled: bool = False,
        cuda_graph: bool = False,
    ) -> None:
        super().__init__()
        self.network, self.loss, self.augment = network, loss, augment
        self.optimizer, self.score, self.compiled, self.cuda_graph = optimizer, score, compiled, cuda_graph
        self.validation_rows: list[pd.DataFrame] = []
        self._step: Callable[[Tensor, Tensor], dict[str, Tensor]] | None = None

    def loss_terms(self, frames: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """`loss`, which is minimised, and any parts of it worth logging. Frames are (N, K, 3, H, W) in [0, 1]."""
        raise NotImplementedError

    def _augmented_loss_terms(self, frames: Tensor, targets: Tensor) -> dict[str, Tensor]:
        with fusion.compiling(self.compiled):
            with torch.autocast(frames.device.type, enabled=False):
                frames, targets = self.augment(unit_range(frames), targets)
            terms = self.loss_terms(frames, targets)
        return {name: term if name == "loss" else term.detach() for name, term in terms.items()}

    def training_step(self, batch: Any) -> dict[str, Tensor]:
        if self._step is None:
            self._step = self._augmented_loss_terms
            if self.cuda_graph:
                self._step = GraphedStep(self._step, self, batch.frames, batch.targets)
        return self._step(batch.frames, batch.targets)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if not self.cuda_graph:
            super().backward(loss, *args, **kwargs)

    def optimizer_zero_grad(self, *args: Any) -> None:
        if not self.cuda_graph:
            super().optimizer_zero_grad(*args)

    def on_validation_model_zero_grad(self) -> None:
        """A graph needs its gradients to stay where they are."""

    def on_validation_epoch_start(self) -> None:
        self.validation_rows = []

    def validation_step(self, batch: Any) -> None:
        if self.score is not None and len(batch.indices):
            self.validation_rows.append(self.score(self.network, batch))

    def on_validation_epoch_end(self) -> None:
        if self.trainer.world_size > 1:
            gathered: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(gathered, self.validation_rows)
            self.validation_rows = [rows for share in gathered for rows in share]

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # batches are gathered on the device

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = self.optimizer(self.parameters())
        if self.trainer.gradient_clip_val:
            # In mixed precision, Lightning refuses to clip for a fused optimiser that offers to unscale by itself.
            optimizer._step_supports_amp_scaling = False  # type: ignore[attr-defined]
        return optimizer
