# Does a piece of stained colon tissue hold epithelial cells? From a table of file names; needs lspray[torch].
# Make labels.csv with the columns image, a path such as images/img1.jpg, and has_epithelial, which is 1 for the 51 images
# in which an epithelial nucleus is marked. The manual's figures are from copies of the images in JPEG.
name: colon
seed: 0
data_dir: data                       # docs/datasets.md says where to get the images
data: {path: colon/labels.csv, file: image, label: has_epithelial, encoder: facebook/dinov2-small}
protocol: {kind: nested, folds: 5, inner_folds: 3}
metric: auc
select_by: log_loss
metrics: [error]
search: {sampler: grid}
methods:
  uf: {C: 1, epsilon_h: [1, 10]}
  whole image: {method: logistic, summary: whole, C: [0.01, 0.1, 1]}
  pooled patches: {method: logistic, C: [0.01, 0.1, 1]}
  ensemble: {}
