# Kinect gestures of people that the model has not seen: no person is on both sides of any split.
name: msrc12-by-person
seed: 0
data_dir: data
data:
  path: msrc12/msrc12_subjects01-20.npz
  group: subject
  window: {length: 35, stride: 25, pool: 5}
model: {standardize: false}
conditions:
  0 cm: {}
  8 cm: {data: {noise: 8}}
protocol: {kind: nested, folds: 5, inner_folds: 3}
search: {sampler: grid}
methods:
  lssvm: {C: [10, 100, 1000]}
  m3e: {C: [10, 100, 1000], alpha: [0.1, 2]}
  mssvm: {C: [10, 100, 1000]}
  uf: {C: [10, 100, 1000], alpha: [0.1, 2], beta: [0.5, 1]}
  no hidden variable: {method: lssvm, summary: true, standardize: [false, true], C: [1, 10, 100, 1000]}
