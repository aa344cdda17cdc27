"""Graph cuts against PyMaxflow, from arrays to labels; and the integer program on public UAI models."""

import time

import maxflow
import numpy as np
from maxflow.fastmin import aexpansion_grid
from scipy.ndimage import gaussian_filter

from benchmarks.harness import Row, data_file, side_by_side
from lspray.inference import FactorGraph, read_uai, solve

# Minus the lowest energies, as toulbar2 gives them.
OPTIMA = {"water.uai": -7.958763, "network.uai": 361.999997, "GeomSurf-7-gm256.uai.gz": -1078.429931}
PEDIGREE = -282.997


def costs(side, k, noise):
    """(side, side, k) costs of a noisy picture of blobs, whose size does not depend on the side."""
    rng = np.random.default_rng(0)
    truth = gaussian_filter(rng.normal(size=(side, side, k)), (8, 8, 0)).argmax(axis=2)
    return 1 - np.eye(k)[truth] + noise * rng.normal(size=(side, side, k))


def energy(cost, penalty, labels):
    labels = labels.reshape(cost.shape[:2]).astype(int)
    unary = np.take_along_axis(cost, labels[..., None], 2).sum()
    return unary + penalty[labels[1:], labels[:-1]].sum() + penalty[labels[:, 1:], labels[:, :-1]].sum()


def their_cut(cost, penalty):
    pixels = cost.shape[0] * cost.shape[1]
    graph = maxflow.Graph[float](pixels, 2 * pixels)
    nodes = graph.add_grid_nodes(cost.shape[:2])
    right_and_down = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])
    graph.add_grid_edges(nodes, weights=penalty[0, 1], structure=right_and_down, symmetric=True)
    graph.add_grid_tedges(nodes, cost[..., 1], cost[..., 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def race(side, k, noise, weight, repeats):
    """Our seconds, theirs, and how far our energy is above theirs, as a share of it."""
    cost, penalty = costs(side, k, noise), weight * (1 - np.eye(k))
    cost -= cost.min(axis=2, keepdims=True)
    method, peer = ("graphcut", their_cut) if k == 2 else ("expansion", aexpansion_grid)
    (ours, labels), (theirs, other) = side_by_side(
        lambda: solve(FactorGraph.grid(-cost, -penalty), method).labels,
        lambda: peer(cost, penalty),
        repeats=repeats,
        warm=repeats > 1,
    )
    return ours, theirs, energy(cost, penalty, labels) / energy(cost, penalty, other) - 1


def race_row(work, ours, theirs, excess):
    detail = f"{1e3 * ours:.1f} ms against {1e3 * theirs:.1f} ms; energy {excess:+.4%}"
    return Row(work, "PyMaxflow", f"{ours / theirs:.2f}× its time", detail)


def cuts():
    for name, k, repeats in (
        ("binary cut", 2, 15),
        ("8-label expansion", 8, 3),
    ):
        small = race(256, k, 0.7, 0.6, repeats)
        yield race_row(f"{name}, 256×256", *small)
        yield race_row(f"{name}, 256×256, heavy noise and smoothing", *race(256, k, 2.0, 2.0, repeats // 3))
        large = race(1024, k, 0.7, 0.6, repeats // 3)
        growth = f"PyMaxflow grows {large[1] / small[1]:.0f}×; {large[0]:.2f} s against {large[1]:.2f} s"
        yield Row(f"{name}, 1024×1024", "256×256", f"{large[0] / small[0]:.0f}×", growth)


def timed_ilp(name, time_limit):
    graph = read_uai(data_file("uai", name))
    start = time.perf_counter()
    result = solve(graph, "ilp", time_limit=time_limit)
    return result, f"{result.status}, {time.perf_counter() - start:.2f} s"


def programs():
    solve(read_uai(data_file("uai", "water.uai")), "ilp")
    for name, optimum in OPTIMA.items():
        result, detail = timed_ilp(name, 30)
        yield Row(f"ilp, {name}", f"toulbar2's optimum, {optimum:.6f}", f"{result.score:.6f}", detail)
    result, detail = timed_ilp("pedigree9.uai.gz", 10)
    work, detail = "ilp, pedigree9.uai.gz, 10 s limit", f"score {result.score:.3f}, {detail}"
    yield Row(work, f"toulbar2's optimum, {PEDIGREE}", f"a bound of {result.bound:.3f}", detail)


def run():
    yield from cuts()
    yield from programs()
