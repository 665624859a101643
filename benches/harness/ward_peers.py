"""Other tools' merging of a graph by Ward's rule, one pair at a time, and the measure of a cut."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from skimage import graph


@dataclass(frozen=True)
class MeanGraph:
    """A connected graph of regions."""

    sizes: np.ndarray
    means: np.ndarray
    edges: np.ndarray

    def explained(self, groups: np.ndarray) -> float:
        """The share of the variance of the regions' means that the means of these groups explain."""
        centred = self.means - np.average(self.means, axis=0, weights=self.sizes)
        sizes = np.maximum(np.bincount(groups, self.sizes), 1)
        between = sum((np.bincount(groups, self.sizes * channel) ** 2 / sizes).sum() for channel in centred.T)
        return float(between / (self.sizes @ centred**2).sum())


def higra_parents(regions: MeanGraph) -> np.ndarray:
    """Each node's parent in Higra's tree. The regions come first, and then the merges in order."""
    import higra

    edges = higra.UndirectedGraph(len(regions.sizes))
    edges.add_edges(*regions.edges.T)
    tree, _ = higra.binary_partition_tree_ward_linkage(edges, regions.means, regions.sizes)
    return np.array(tree.parents())


def cut(parents: np.ndarray, count: int) -> np.ndarray:
    """Each region's highest node, where all but the last `count - 1` merges are made."""
    nodes = np.arange(len(parents))
    tops = np.where(parents <= len(parents) - count, parents, nodes)
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    return tops[: (len(parents) + 1) // 2]


def scikit_image_merge(regions: MeanGraph) -> None:
    """Merges all the way with `merge_hierarchical`, which keeps no tree."""

    def pool(rag: graph.RAG, source: int, target: int) -> None:
        gone, kept = rag.nodes[source], rag.nodes[target]
        kept["mean"] = (kept["mean"] * kept["size"] + gone["mean"] * gone["size"]) / (kept["size"] + gone["size"])
        kept["size"] += gone["size"]

    def weigh(rag: graph.RAG, _: int, target: int, other: int) -> dict[str, Any]:
        a, b = rag.nodes[target], rag.nodes[other]
        difference = a["mean"] - b["mean"]
        return {"weight": float(difference @ difference) / (1 / a["size"] + 1 / b["size"])}

    rag = graph.RAG()
    for node, (size, mean) in enumerate(zip(regions.sizes.tolist(), regions.means, strict=True)):
        rag.add_node(node, labels=[node], size=size, mean=mean)
    for a, b in regions.edges.tolist():
        rag.add_edge(a, b, weigh(rag, a, a, b))
    graph.merge_hierarchical(np.arange(len(regions.sizes)), rag, np.inf, False, True, pool, weigh)
