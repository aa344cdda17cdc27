# The tasks of voc-actions.yaml, on features of your own in place of the images.
# Bring a table with a row for each candidate box: person, action, x1, y1, x2, y2, then the box's features.
name: voc-boxes
seed: 0
data_dir: data
data: {path: voc/boxes.csv, bag: person, label: action, ignore: [x1, y1, x2, y2]}
conditions:                          # `positive` also weights the positives by |N|/|P|
  jumping: {data: {positive: jumping}}
  playing instrument: {data: {positive: playinginstrument}}
  phoning: {data: {positive: phoning}}
  riding bike: {data: {positive: ridingbike}}
  riding horse: {data: {positive: ridinghorse}}
  reading: {data: {positive: reading}}
  using computer: {data: {positive: usingcomputer}}
  running: {data: {positive: running}}
  walking: {data: {positive: walking}}
  taking photo: {data: {positive: takingphoto}}
protocol: {kind: nested, folds: 5, inner_folds: 3}
metric: balanced_error               # the loss under those weights, scaled to 0..1
search: {sampler: tpe, trials: 30}
methods:
  lssvm: {C: [0.1, 1, 10, 100, 1000]}
  m3e: {C: [0.1, 1, 10, 100, 1000], alpha: [0.01, 0.1, 2, 10, inf]}
  mssvm: {C: [0.1, 1, 10, 100, 1000]}
  epsilon: {C: [0.1, 1, 10, 100, 1000], epsilon: [0.001, 0.01, 0.1, 1]}
  uf:
    C: {low: 0.1, high: 1e3, log: true}
    epsilon_h: [0.001, 0.01, 0.1, 1]
    alpha: [0.01, 0.1, 2, 10, inf]
    beta: [0, 0.5, 1]
