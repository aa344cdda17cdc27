# The classic multiple-instance sets: one segment shows the elephant; one shape of the molecule smells of musk.
name: mil
seed: 0
data_dir: data
conditions:
  Elephant: {data: {path: mil/elephant_100x100_matlab.mat, positive: 1}}
  Musk1: {data: {path: mil/clean1.data, positive: 1}}
  Musk2: {data: {path: mil/musk2.csv.gz, label: 0, bag: 1, positive: 1}}
model: {class_weight: null}          # `positive` alone would weight the classes
protocol: {kind: nested, folds: 10, inner_folds: 5}
search: {sampler: tpe, trials: 24}
methods:
  lssvm: {C: [1, 30, 1000], background_class: [null, rest], feature_map: [none, nystroem]}
  uf:
    C: {low: 0.3, high: 3000, log: true}
    epsilon_h: [0.1, 1]
    alpha: [0.5, 2, inf]
    beta: [0.5, 1]
    background_class: [null, rest]
    feature_map: [none, nystroem]
