name: slides
data:
  path: clinical.csv
  file: slide_id
  root: features
  survival: {time: months, event: died}
  covariates: [age, sex]
  site: hospital
protocol: {kind: nested, folds: 5, inner_folds: 2}
search: {sampler: grid}
methods:
  uf: {C: [10, 100], epsilon_h: 0.1, alpha: 2, beta: 0}
  cox: {C: [1, 100]}
  covariates_only: {C: [1, 100]}
