# Handwritten digits, each at an unknown place on a noisy canvas: which way of treating that place works best?
name: quickstart
seed: 0
data: {builtin: digits, samples: 600, noise: 0.15}
model: {standardize: false}          # the pixels already share one scale
protocol: {kind: nested, folds: 5, inner_folds: 2}
metric: error
search: {sampler: tpe, trials: 20, window: 4}
methods:                             # a method with no more settings than trials tries each once
  lssvm: {C: [3, 20, 100]}
  m3e: {C: [20, 100, 500], alpha: [0.1, 2]}
  mssvm: {C: [20, 100, 500]}
  epsilon: {C: [20, 100, 500], epsilon: [0.1, 1]}
  uf:
    C: {low: 10, high: 1e3, log: true}
    epsilon_h: {low: 0.01, high: 3, log: true}
    alpha: [0.1, 0.5, 2, 10, inf]
    beta: [0, 0.5, 1]
