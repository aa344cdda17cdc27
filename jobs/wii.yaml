# Who picked up the Wii remote? Time series of unequal length, from the UCR archive.
name: wii
seed: 0
data_dir: data
data: {path: ucr/PickupGestureWiimoteZ_TRAIN.ts, test_path: ucr/PickupGestureWiimoteZ_TEST.ts}
conditions:
  60 steps: {data: {window: {length: 60, stride: 2, pool: 12}}}
  120 steps: {data: {window: {length: 120, stride: 2, pool: 12}}}
protocol: {kind: holdout, folds: 5}  # the archive's own test set
methods:
  lssvm: {C: [10, 100, 1000, 1e4]}
  mssvm: {C: [10, 100, 1000, 1e4]}
  no hidden variable: {method: lssvm, summary: true, C: [10, 100, 1000, 1e4]}
