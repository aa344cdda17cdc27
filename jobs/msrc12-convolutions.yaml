# Kinect gestures from random convolutions of the joints. No person is on both sides of any split.
name: msrc12-convolutions
seed: 0
data_dir: data
data: {path: msrc12/msrc12_subjects01-20.npz, group: subject}
conditions:
  0 cm: {}
  1 cm: {data: {noise: 1}}
  5 cm: {data: {noise: 5}}
  8 cm: {data: {noise: 8}}
protocol: {kind: nested, folds: 5, inner_folds: 3}
select_by: log_loss
search: {sampler: grid}
methods:
  ridge: {model: {convolutions: 10000}, alpha: [300, 3000]}
  uf: {model: {convolutions: 1000}, window: {length: 120, stride: 100}, C: 10, epsilon_y: 1}
  ensemble: {}
