# Kinect gestures, each somewhere in its recording, at four levels of noise: Table 4 of Bouchacourt et al. (2015).
# That table's "UF ~" rows and M3E at α → ∞ are the same fits as lssvm, m3e and mssvm here.
# The .npz file packs 239 recordings (291,012 frames): one for each gesture of persons 1 to 20, with the untracked frames
# at the start of each removed. docs/formats.md lists its arrays. You need not make it: point data.path at the folder of
# original recordings. That uses all of them, so the figures will differ.
name: msrc12
seed: 0
data_dir: data
data:
  path: msrc12/msrc12_subjects01-20.npz
  group: false  # as in the paper, one person may be on both sides
  window: {length: 35, stride: 25, pool: 5}
model: {standardize: false}          # hip-centred joints, all in metres
conditions:
  0 cm: {}
  1 cm: {data: {noise: 1}}
  5 cm: {data: {noise: 5}}
  8 cm: {data: {noise: 8}}
protocol: {kind: nested, folds: 5, inner_folds: 3}
search: {sampler: grid}
methods:
  lssvm: {C: [10, 100, 1000]}
  m3e: {C: [10, 100, 1000], alpha: [0.1, 2]}
  mssvm: {C: [10, 100, 1000]}
  epsilon: {C: [10, 100, 1000], epsilon: [0.1, 1]}
  uf: {C: [10, 100, 1000], epsilon_h: [0.3, 1], alpha: [0.1, 2], beta: [0.5, 1]}
  # Not in the paper:
  uf with a kernel:
    {method: uf, C: [300, 3000], epsilon_y: 0.3, epsilon_h: 0.3, feature_map: nystroem, components: 400, gamma: 0.2}
  no hidden variable: {method: lssvm, summary: true, standardize: [false, true], C: [1, 10, 100, 1000]}
