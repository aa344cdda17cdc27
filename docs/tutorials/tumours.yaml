name: tumours
data: {path: ../../jobs/tumours.csv, label: diagnosis, positive: malignant}
protocol: {kind: nested, folds: 5, inner_folds: 2}
metric: auc
threshold: {sensitivity: 0.95}
search: {sampler: grid}
methods:
  logistic: {C: [0.01, 0.3, 10]}
  svm: {C: [1, 10]}
  forest: {n_estimators: 30}
  dummy: {}
