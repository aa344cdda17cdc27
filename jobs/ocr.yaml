# Handwritten words, letter by letter: a structured SVM, a CRF or something between, and do hidden states help?
name: ocr
seed: 0
data_dir: data                       # docs/datasets.md says where to get the file
data: {path: ocr/letter.data.gz, fold: fold, train_folds: [1]}   # train on one fold, test on the other nine
model: {kind: chain, standardize: false, tol: 1e-3}              # the pixels are 0 or 1
conditions:
  one_state: {}
  two_states: {model: {hidden_states: 2}}
protocol: {kind: holdout, folds: 5}
metric: hamming
search: {sampler: grid}
methods:
  ssvm: {C: [30, 100, 300]}
  crf: {C: [100, 300, 1000]}
  softmax_margin: {C: [30, 100, 300], epsilon_y: [0.3, 1]}
