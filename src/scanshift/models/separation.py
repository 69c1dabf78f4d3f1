"""A patch classifier as an encoder and its last layer, so that features can be corrected between the two."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from scanshift.models.classifier import Classifier
from scanshift.models.loaders import agree, trial_patches


class InputOfLayer(nn.Module):
    """Runs a network, and gives what one of its layers was fed."""

    def __init__(self, network: nn.Module, layer: nn.Module) -> None:
        super().__init__()
        self.network, self.layer = network, layer

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        fed: list[torch.Tensor] = []
        with self.layer.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0])):
            self.network(patches)
        return fed[-1][: len(patches)]


@dataclass(frozen=True)
class Separated:
    encoder: nn.Module
    head: Classifier  # on the encoder's features, it gives the whole classifier's logits
    n_features: int


@torch.no_grad()
def separate(classifier: Classifier, patch_size: int) -> Separated | None:
    """None unless the classifier ends in one linear layer on a vector. An exported program shows no layers."""
    about = classifier.description
    if about["kind"] == "tuned":
        head = Classifier(about, nn.Identity())
        head.head = classifier.head
        return Separated(classifier.body, head, about["backbone"]["n_features"])
    layers = [module for module in classifier.body.modules() if isinstance(module, nn.Linear)]
    if about["kind"] not in ("own", "imported") or not layers:
        return None
    patches, ran = trial_patches(patch_size).to(layers[0].weight.device), list[tuple[Any, torch.Tensor]]()
    hooks = [layer.register_forward_pre_hook(lambda own, inputs: ran.append((own, inputs[0]))) for layer in layers]
    wanted = classifier.eval()(patches).log_softmax(dim=-1)
    for hook in hooks:
        hook.remove()
    if not ran or ran[-1][1].ndim != 2 or len(ran[-1][1]) != len(patches):
        return None
    last, features = ran[-1]
    head = Classifier(about | {"output": "logits"}, last)
    if max(2, last.out_features) != wanted.shape[-1]:
        return None
    same = agree(wanted, head(features).log_softmax(dim=-1))
    return Separated(InputOfLayer(classifier.body, last), head, features.shape[1]) if same else None
