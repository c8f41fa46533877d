"""Memories learned from patterns, and from images."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.quantize import finite_range, real_array
from fpga_models.errors import InputError, blame, whole_number
from fpga_models.memory.construction import learn_constraint
from hwfault.campaigns.experiment import Progress
from hwfault.execution.pool import open_pool
from hwfault.memory.clustering import cluster_rows
from hwfault.memory.design import LEVELS, MOST_LEVELS, Design, checked_design, checked_members, checked_symbols
from hwfault.memory.generate import random_partition

# alpha, beta, theta0, the largest residual of a constraint that has converged, and the most epochs
_RULE = 0.95, 0.75, 0.02, 1e-3, 100
_EXAMPLES, _NEGLIGIBLE, _MARGIN = 2000, 1e-4, 0.005
_PATCH, _HOPELESS_RATIO = 8, 0.5


def learn(
    patterns: Any,
    *,
    clusters: Sequence[Any] | None = None,
    cluster_size: int | None = None,
    layers: int | None = None,
    constraints: int = 20,
    levels: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Design:
    """See `AssociativeMemory.learn`."""
    most = MOST_LEVELS if levels is None else whole_number("levels", levels, least=2, most=MOST_LEVELS)
    x = checked_symbols("patterns", patterns, None, most)
    seeds = np.random.SeedSequence(whole_number("seed", seed, least=0))
    starts, neurons = whole_number("constraints", constraints, least=1, most=10**4), x.shape[1]
    if not x.any():
        raise InputError("every symbol of the patterns is 0, so there is nothing to store")
    if clusters is None:
        rng, size = np.random.default_rng(seeds), cluster_size
        if size is None:  # A cluster has as many independent constraints as its size exceeds the patterns' rank.
            rank = _rank(x[:, rng.permutation(neurons)[:256]])
            size = 2 * rank if 20 < rank <= 128 else 40
        size = whole_number("cluster_size", size, least=2)
        usual = 5 if round(neurons / size) > 1 else 1  # Otherwise every layer is one cluster of all the neurons.
        count = whole_number("layers", usual if layers is None else layers, least=1, most=100)
        members = [each for _ in range(count) for each in random_partition(np.arange(neurons), size, rng)]
    else:
        with blame("clusters"):
            members = [checked_members(each) for each in clusters]
            if (cluster_size, layers) != (None, None) or not members or max(map(max, members)) >= neurons:
                raise InputError(f"give lists of neurons below {neurons}, and no cluster_size or layers")

    def work(number: int) -> NDArray[np.float64]:
        return _learn_cluster(x[:, members[number]], starts, np.random.default_rng(own_seeds[number]))

    own_seeds, found = seeds.spawn(len(members)), {}
    with open_pool(work, workers, None) as pool, closing(pool.finished(range(len(members)))) as finished:
        for number, rows in finished:
            found[number] = rows
            if progress:
                progress(len(found), len(members))
    kept = [number for number in range(len(members)) if len(found[number])]
    if not kept and any(_rank(x[:, each]) < len(each) for each in members):
        raise InputError("no constraint converged, though the patterns lie in a subspace; try larger clusters")
    if not kept:
        raise InputError(
            f"the {len(x):,} patterns lie in no subspace: in every cluster they span all of its neurons, so no linear "
            "constraint holds for them. Try larger clusters, or a non-linear memory"
        )
    notes = {"starts": starts * len(members), "converged": sum(map(len, found.values()))}
    return checked_design(
        [members[number] for number in kept],
        [found[number] for number in kept],
        levels=levels or max(LEVELS, int(x.max()) + 1),
        patterns=x,
        least_margin=_MARGIN,
        notes=notes | {"clusters_without_constraints": len(members) - len(kept)},
    )


def _rank(x: NDArray[Any]) -> int:
    reals = x.astype(np.float64)
    return int(np.linalg.matrix_rank(reals.T @ reals, hermitian=True))


def _learn_cluster(x: NDArray[Any], starts: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """The constraints that converge, and that hold for every pattern."""
    size, rows = x.shape[1], []
    if (rank := _rank(x)) < size:
        examples = x[rng.permutation(len(x))[:_EXAMPLES]]
        if _rank(examples) < rank:  # Rare patterns would otherwise go unlearned.
            examples = np.unique(x, axis=0)
        # A memory always stores the zero pattern. With it among them, centring leaves the examples' span whole.
        examples = np.resize(np.vstack([examples, np.zeros(size)]), (max(len(examples) + 1, _EXAMPLES), size))
        examples = rng.permutation(examples - examples.mean(axis=0))
        for w in rng.normal(size=(starts, size)):
            w /= np.linalg.norm(w)
            if learn_constraint(examples, w, *_RULE):
                w[np.abs(w) <= _NEGLIGIBLE] = 0
                rows += [w] * bool(np.abs(x @ w).max() < 4 * _MARGIN)
    return np.array(rows).reshape(-1, size)


def grey_patches(images: Any, levels: int = LEVELS) -> NDArray[np.int16]:
    """By image, its 8x8 patches as rows of 64 symbols. Images are (count, height, width), with or without 3 colours."""
    with blame("images"):
        pixels = real_array(images)
        if pixels.ndim not in (3, 4) or pixels.shape[3:] not in ((), (1,), (3,)) or min(pixels.shape[1:3]) < _PATCH:
            raise InputError(
                f"give them as (count, height, width) or with 3 colours last, at least 8x8; not {pixels.shape}"
            )
        low, high = finite_range(pixels)
        if low == high:
            raise InputError("all of their pixels are equal, so there is nothing to store")
    grey = (
        pixels @ [0.299, 0.587, 0.114] if pixels.shape[3:] == (3,) else pixels.reshape(pixels.shape[:3]).astype(float)
    )
    symbols: NDArray[np.int16] = np.clip((grey - low) / (high - low) * levels, 0, levels - 1).astype(np.int16)
    count, down, across = len(pixels), pixels.shape[1] // _PATCH, pixels.shape[2] // _PATCH
    tiles = symbols[:, : down * _PATCH, : across * _PATCH].reshape(count, down, _PATCH, across, _PATCH)
    return tiles.swapaxes(2, 3).reshape(count, down * across, _PATCH**2)


def learn_images(images: Any, *, constraints: int = 32, levels: int = LEVELS, seed: int = 0) -> Design:
    """See `AssociativeMemory.learn_images`."""
    patches = grey_patches(images, whole_number("levels", levels, least=2, most=MOST_LEVELS))
    patches = np.random.default_rng(whole_number("seed", seed, least=0)).permutation(patches)
    # Patches of one image are alike, so whole images are held out where there are enough of them.
    patches = patches if len(patches) >= 5 else patches.reshape(-1, 1, _PATCH**2)
    held_out, known = (each.reshape(-1, _PATCH**2) for each in np.split(patches, [len(patches) // 5]))
    if len(known) < 2 * _PATCH**2:
        raise InputError(f"the images have only {patches[..., 0].size} patches of 8x8; give at least 160")
    directions = np.linalg.eigh(known.T.astype(np.float64) @ known)[1]
    rows = directions.T[: whole_number("constraints", constraints, least=1, most=_PATCH**2 - 1)]
    rows[np.abs(rows) <= _NEGLIGIBLE] = 0
    residual, weight = float(np.sqrt(np.mean((held_out @ rows.T) ** 2))), float(np.median(np.abs(rows[rows != 0])))
    notes: dict[str, Any] = {
        "held_out_residual": residual,
        "median_weight": weight,
        "residual_ratio": residual / weight,
    }
    if residual / weight > _HOPELESS_RATIO:
        notes["warning"] = (
            f"held-out patches leave residuals {residual / weight:.2g} times the median weight, and recall needs them "
            "well below it; expect no errors to be corrected"
        )
        warnings.warn(notes["warning"], stacklevel=3)
    return checked_design(*cluster_rows(rows), levels=levels, patterns=known, notes=notes)
