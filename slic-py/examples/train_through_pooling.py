"""Trains a small network through superpixel pooling, and shows that its first layer learns.

Each image has patches of upright or level stripes, which their colour does not tell apart. The network's only layer
before the pooling must find the stripes, so it can be right only if the gradient reaches it.
"""

import torch
from torch import Tensor, nn

from slic_rs.torch import SuperpixelTokens, paint


def batch(images: int, device: str) -> tuple[Tensor, Tensor]:
    """Images of (B, 3, 32, 32), and for each pixel whether its stripes are upright."""
    patches = nn.functional.interpolate(torch.rand(images, 4, 4, 4, device=device), scale_factor=8)
    is_upright = patches[:, 3] > 0.5
    stripes = torch.arange(32, device=device) % 2 - 0.5
    texture = torch.where(is_upright, stripes, stripes[:, None])
    return patches[:, :3] + 0.1 * texture[:, None], is_upright.long()


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, 8, 3, padding=1, padding_mode="replicate")
        self.tokens = SuperpixelTokens(n_segments=16, compactness=20)
        self.head = nn.Linear(8, 2)

    def forward(self, images: Tensor) -> Tensor:
        """Each pixel's scores, which are those of its superpixel."""
        tokens = self.tokens(images, self.first(4 * (images - 0.5)).abs())
        return paint(self.head(tokens.values), tokens.labels)


def train(device: str, trains_first: bool, steps: int = 150) -> float:
    """The share of new pixels that the trained network gets right."""
    torch.manual_seed(0)
    network = Network().to(device)
    network.first.requires_grad_(trains_first)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.03)
    for _ in range(steps):
        images, truth = batch(8, device)
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(network(images), truth))
        optimiser.step()
    images, truth = batch(64, device)
    return float((network(images).argmax(1) == truth).float().mean())


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(f"With the first layer frozen: {train(device, trains_first=False):.0%} of pixels are right")
    print(f"With it trained through the pooling: {train(device, trains_first=True):.0%}")
