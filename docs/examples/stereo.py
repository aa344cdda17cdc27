"""Disparity from a stereo pair, pixel by pixel and as one structured prediction.

Needs scikit-image. Give it the name of a picture to write, such as stereo.png; without one, it opens a window.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, transform

from lspray.inference import FactorGraph, solve

left, right, truth = data.stereo_motorcycle()
left, right = (transform.downscale_local_mean(image[:, :740] / 255, (2, 2, 1)) for image in (left, right))
truth = truth[::2, :740:2] / 2

shifts = np.arange(32)
mismatch = np.stack([np.abs(left - np.roll(right, shift, axis=1)).sum(axis=2) for shift in shifts], axis=2)
unary = -np.minimum(mismatch, 0.2)
smoothness = -0.04 * np.minimum(np.abs(shifts[:, None] - shifts), 4)

independent = unary.argmax(axis=2)
structured = solve(FactorGraph.grid(unary, smoothness), "expansion").labels.reshape(truth.shape)

known = np.isfinite(truth)
figure, axes = plt.subplots(2, 2, figsize=(7, 5.2), layout="constrained")
axes[0, 0].imshow(left)
axes[0, 0].set_title("left image")
for axis, name, disparity in zip(
    axes.flat[1:], ("measured", "independent", "structured"), (truth, independent, structured), strict=True
):
    wrong = np.mean(np.abs(disparity[known] - truth[known]) > 1)
    axis.imshow(disparity, vmin=0, vmax=shifts[-1], interpolation="nearest")
    axis.set_title(name if disparity is truth else f"{name}: {wrong:.0%} off by over 1 pixel", size=11)
for axis in axes.flat:
    axis.set_axis_off()
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=90)
else:
    plt.show()
