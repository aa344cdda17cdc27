# Ten binary tasks on PASCAL VOC 2011's actions, with the person's box hidden: Table 1 of Bouchacourt et al. (2015).
# It starts from the folder as downloaded, and needs lspray[torch]. An image is positive if anyone in it does the action.
name: voc-actions
seed: 0
data_dir: data
data:
  path: VOCdevkit
  label: action
  encoder: {name: facebook/dinov2-small, size: 224, regions: windows, scales: [1, 0.6, 0.4]}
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
