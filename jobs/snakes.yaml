# Number each pixel of a snake from head to tail. That can be learnt only if the edges see the image.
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
