# The classic multiple-instance sets: one segment shows the elephant; one shape of the molecule smells of musk.
# musk2.csv.gz has no header. Its columns are the label, a bag number and the 166 features. Make it from UCI's clean2.data:
#   awk -F, -v OFS=, '{ if (!($1 in id)) id[$1] = ++n; $2 = id[$1]; $1 = $NF + 0; NF--; print }' clean2.data | gzip > musk2.csv.gz
name: mil
seed: 0
data_dir: data
conditions:
  Elephant: {data: {path: mil/elephant_100x100_matlab.mat, positive: 1}}
  Musk1: {data: {path: mil/clean1.data, positive: 1}}
  Musk2: {data: {path: mil/musk2.csv.gz, label: 0, bag: 1, positive: 1}}
model: {class_weight: null}          # `positive` alone would weight the classes
protocol: {kind: nested, folds: 10, repeats: 5, inner_folds: 3}
select_by: log_loss
metrics: [auc]
search: {space: default, trials: 3}  # the first settings of each default portfolio
methods:
  lssvm: {standardize: [clip, rank]}
  uf: {standardize: [clip, rank]}
  uf with a kernel map: {method: uf, standardize: [rank, clip], model: {feature_map: nystroem, context: true}}
  logistic: {standardize: [clip, rank]}
  svm: {standardize: [clip, rank]}
  forest: {n_estimators: 200, search: {trials: 1}}
  dummy: {}
  ensemble: {}
