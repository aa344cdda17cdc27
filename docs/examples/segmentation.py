"""Figure and ground in a noisy picture, by a threshold and by one graph cut.

Needs scikit-image. Give it the name of a picture to write, such as segmentation.png; without one, it opens a window.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

from lspray.inference import FactorGraph, solve

truth = ~data.horse()[::2, ::2]
image = truth + np.random.default_rng(0).normal(0, 0.8, truth.shape)

unary = -((image[..., None] - [0, 1]) ** 2) / (2 * 0.8**2)
result = solve(FactorGraph.grid(unary, 0.6 * np.eye(2), neighbours=8), "graphcut")

figure, axes = plt.subplots(1, 3, figsize=(7.5, 2.4), layout="constrained")
pictures = {"noisy image": image, "threshold": unary.argmax(axis=2), "graph cut": result.labels.reshape(truth.shape)}
for axis, (name, picture) in zip(axes, pictures.items(), strict=True):
    axis.imshow(picture, cmap="gray", interpolation="nearest")
    axis.set_title(name if picture is image else f"{name}: {np.mean(picture != truth):.1%} wrong", size=11)
    axis.set_axis_off()
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=90)
else:
    plt.show()
