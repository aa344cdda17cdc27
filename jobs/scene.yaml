# Photographs that each show one or more of six scenes: does a margin, a likelihood or a hidden state label them best?
# Make scene.npz with the arrays X_train and X_test (294 features), and y_train and y_test (6 columns of 0 and 1).
name: scene
seed: 0
data_dir: data
data: {path: scene/scene.npz}
model: {kind: graph, standardize: false, tol: 1e-3}   # the colour features are all between 0 and 1
protocol: {kind: holdout, folds: 5}                   # the file has its own test set
metric: hamming
search: {sampler: grid}
methods:
  ssvm: {C: [30, 100, 300]}
  crf: {C: [100, 300, 1000]}
  softmax_margin: {C: [30, 100, 300], epsilon_y: [0.3, 1]}
  hidden states: {method: mssvm, hidden_states: 2, epsilon_y: 0.3, C: [100, 300]}
