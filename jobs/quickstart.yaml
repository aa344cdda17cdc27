# Handwritten digits, each at an unknown place on a noisy canvas: does it pay to look for that place?
name: quickstart
seed: 0
data: {builtin: digits, samples: 600, noise: 0.15}
model: {standardize: false}          # the pixels already share one scale
protocol: {kind: nested, folds: 5, inner_folds: 2}
metric: error
metrics: [auc]                       # also reported
search: {space: default, warm_start: true, trials: 2}  # a default range for each parameter that is not given
methods:
  uf: {search: {trials: 4}}          # weighs every place by how well it fits; lssvm, m3e and mssvm are special cases
  logistic: {}                       # the rivals see the least, greatest and mean value over all places
  svm: {}
  forest: {n_estimators: 30, max_features: sqrt, min_samples_leaf: 1}
  dummy: {}
