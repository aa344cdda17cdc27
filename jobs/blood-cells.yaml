# Does a blood smear show platelets, and where? From the images in their VOC folder; needs lspray[torch].
name: blood-cells
seed: 0
data_dir: data                       # docs/datasets.md says where to get the images
data:
  path: bccd
  label: Platelets                   # whether there is one; no model sees a box
  encoder: facebook/dinov2-small
  truth: {label: Platelets}          # the folder's boxes, for `pointing` only
protocol: {kind: nested, folds: 5, inner_folds: 2}
metric: auc
metrics: [pointing, error]
search: {sampler: grid}
methods:
  uf: {C: [1, 10], background_class: 0}
  whole image: {method: logistic, summary: whole, C: [0.003, 0.03]}
  pooled patches: {method: logistic, C: [0.003, 0.03]}
