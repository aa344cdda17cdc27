name: bags
data:
  path: bags.csv
  bag: bag
  label: has_four
  positive: "yes"
  truth: {column: is_four}
model: {standardize: common}
protocol: {kind: nested, folds: 5, inner_folds: 2}
metric: auc
metrics: [error, pointing]
search: {sampler: grid}
methods:
  uf: {background_class: "no", C: [1, 10], epsilon_h: 1, alpha: 2, beta: [0, 1]}
  logistic: {C: [0.01, 1]}
  forest: {n_estimators: 30}
