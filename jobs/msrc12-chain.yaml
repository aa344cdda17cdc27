# Is a gesture better seen as one hidden window of its recording, or as a path of hidden states through all windows?
name: msrc12-chain
seed: 0
data_dir: data
data:
  path: msrc12/msrc12_subjects01-20.npz
  group: false  # as in the paper, one person may be on both sides
  window: {length: 35, stride: 25, pool: 5}
protocol: {kind: nested, folds: 5, inner_folds: 3}
search: {sampler: grid}
methods:
  windows: {method: uf, standardize: false, C: [10, 100, 1000], alpha: [0.1, 2], beta: [0.5, 1]}
  # A path's score is a sum over some 50 steps, so C is far smaller.
  hidden chain: {method: lssvm, kind: hidden_chain, hidden_states: [3, 5], tol: 0.01, C: [0.001, 0.003, 0.03]}
