"""The network and its training. It needs only PyTorch and NumPy, and runs on a GPU if there is one."""

import math
from collections.abc import Callable

import numpy as np
import torch

LAYERS = 4
HIDDEN = 16
DENSE = 16
DROPOUT = 0.1
MOST_EPOCHS = 8
PATIENCE = 2

_BATCH = 64
_LEARNING_RATE = 1e-2
_DECAY = 0.8
_SCORED_AT_ONCE = 1024

Weights = dict[str, np.ndarray]
Examples = tuple[np.ndarray, np.ndarray]
"""Segments by steps by inputs; and for each step 1 (anomalous), 0 (normal) or NaN (padding)."""


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def train(examples: Examples, validation: Examples, advance: Callable[[], None] = lambda: None) -> Weights:
    """The weights of the epoch with the lowest validation loss. Training stops once that no longer falls."""
    x, y = (torch.from_numpy(array).to(device()) for array in examples)
    held_x, held_y = (torch.from_numpy(array).to(device()) for array in validation)
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_available() else []):
        torch.manual_seed(0)
        network = _network(x.shape[2])
        optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, _DECAY)
        lowest, best_epoch, checkpoint = math.inf, 0, _weights(network)
        for epoch in range(MOST_EPOCHS):
            network.train()
            for batch in torch.randperm(len(x)).split(_BATCH):
                optimiser.zero_grad()
                _loss(_forward(network, x[batch]), y[batch]).backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
            schedule.step()
            advance()
            loss = _loss(_applied(network, held_x), held_y).item()
            if loss < lowest:
                lowest, best_epoch, checkpoint = loss, epoch, _weights(network)
            elif epoch - best_epoch >= PATIENCE:
                break
    return checkpoint


def log_odds(weights: Weights, segments: np.ndarray) -> np.ndarray:
    """That each step is anomalous, given the steps before it in its segment."""
    if not len(segments):
        return np.zeros(segments.shape[:2], np.float32)
    network = _network(segments.shape[2])
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return _applied(network, torch.from_numpy(segments).to(device())).cpu().numpy()


def _network(inputs: int) -> torch.nn.ModuleDict:
    memory = torch.nn.LSTM(inputs, HIDDEN, LAYERS, batch_first=True, dropout=DROPOUT)
    dense = torch.nn.Sequential(torch.nn.Linear(HIDDEN, DENSE), torch.nn.ReLU(), torch.nn.Linear(DENSE, 1))
    return torch.nn.ModuleDict({"lstm": memory, "dense": dense}).to(device())


def _forward(network: torch.nn.ModuleDict, x: torch.Tensor) -> torch.Tensor:
    return network["dense"](network["lstm"](x)[0])[..., 0]


def _applied(network: torch.nn.ModuleDict, x: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        return torch.cat([_forward(network.eval(), batch) for batch in x.split(_SCORED_AT_ONCE)])


def _loss(odds: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    known = ~y.isnan()
    return torch.nn.functional.binary_cross_entropy_with_logits(odds[known], y[known])


def _weights(network: torch.nn.ModuleDict) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}
