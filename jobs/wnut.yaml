# Named entities in social-media text: a chain on a pretrained encoder's vectors, against one on spelling alone.
name: wnut                           # needs lspray[torch]
seed: 0
data_dir: data                       # docs/datasets.md says where to get the files
data: {path: conll/wnut17train.conll, test_path: conll/emerging.test.annotated}
model: {kind: chain, tol: 1e-3}
conditions:
  encoder: {data: {encoder: FacebookAI/roberta-base}, model: {C: 20}}
  spelling: {model: {C: 2000}}
protocol: {kind: holdout, folds: 5}  # the shared task's own test set
metric: entity_f1
methods:
  crf: {}
  softmax_margin: {}
