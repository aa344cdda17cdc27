name: comparison
data: {builtin: digits, samples: 300}
model: {standardize: false}
conditions:
  clean: {data: {noise: 0}}
  noisy: {data: {noise: 0.25}}
protocol: {kind: nested, folds: 5, inner_folds: 2}
search: {sampler: grid, warm_start: true}
methods:
  lssvm: {C: [10, 100]}
  m3e: {C: [10, 100], alpha: 2}
  mssvm: {C: [10, 100]}
  uf: {C: [10, 100], epsilon_h: [0.1, 1], alpha: 2, beta: 0.5}
