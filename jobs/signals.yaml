# Raw time series from the UCR archive, through random convolutions. `lspray explain` on a uf model shows when.
name: signals
seed: 0
data_dir: data
conditions:
  ArrowHead:
    data: {path: ucr/ArrowHead_TRAIN.ts, test_path: ucr/ArrowHead_TEST.ts, window: {length: 125, stride: 41}}
  ItalyPowerDemand:
    data: {path: ucr/ItalyPowerDemand_TRAIN.ts, test_path: ucr/ItalyPowerDemand_TEST.ts, window: {length: 12, stride: 4}}
  OSULeaf:
    data: {path: ucr/OSULeaf_TRAIN.ts, test_path: ucr/OSULeaf_TEST.ts, window: {length: 213, stride: 71}}
  Wii:
    data:
      {path: ucr/PickupGestureWiimoteZ_TRAIN.ts, test_path: ucr/PickupGestureWiimoteZ_TEST.ts, window: {length: 66, stride: 22}}
protocol: {kind: holdout, folds: 5, refit: true}  # the archive's own test sets
select_by: log_loss
search: {sampler: grid}
methods:
  ridge: {model: {convolutions: 10000}, alpha: [100, 3000]}            # of the whole series
  uf: {model: {convolutions: 2000}, C: [1, 10], epsilon_y: 0.3}        # of each window, half a series long
