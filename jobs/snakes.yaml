# Number each pixel of a snake from head to tail. That can be learnt only if the edges see the image.
# Make snakes.npz from PyStruct's lists of (height, width, 3) images and (height, width) labels:
#   arrays = {}
#   for part, images, labels in [("train", X_train, Y_train), ("test", X_test, Y_test)]:
#       arrays[f"shape_{part}"] = [y.shape for y in labels]
#       arrays[f"X_{part}"] = np.concatenate([x.reshape(-1, 3) for x in images])
#       arrays[f"y_{part}"] = np.concatenate([y.ravel() for y in labels])
#   np.savez_compressed("snakes.npz", **arrays)
name: snakes
seed: 0
data_dir: data
data: {path: snakes/snakes.npz}
model:
  kind: graph
  standardize: false                       # the features are indicators of colours
  inference_iter: 2                        # messages carry over from one visit to the next
conditions:
  edges see their direction: {data: {edge_features: direction}}
  edges see their pixels: {data: {edge_features: ends}}
protocol: {kind: holdout, folds: 3}        # the file has its own test set
metric: hamming
search: {sampler: grid}
methods:
  ssvm: {C: [20, 60], model: {tol: 0.1}}   # the duality gap, in wrong pixels per image
  crf: {C: [200, 1000], model: {tol: 0.01}}
