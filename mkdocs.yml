site_name: lspray
site_description: Model search for labels without locations, structured labels and plain tables
site_dir: build/site
use_directory_urls: false  # so that the site also opens from a folder, with no server

theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from another host
extra_css: [site.css]
plugins: [search]
markdown_extensions:
  - toc: {permalink: true}
# The folders under tutorials/ hold what a reader's runs have written.
exclude_docs: |
  __pycache__/
  /tutorials/*/
  /reference/generate.py

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorials:
      - A table: tutorials/table.md
      - Bags, evidence and a served model: tutorials/bags.md
      - Slides and survival: tutorials/slides.md
      - A comparison for a paper: tutorials/comparison.md
  - How-to guides:
      - Let lspray choose: auto.md
      - Run and resume a sweep: running.md
      - Keep splits honest: splits.md
      - Use images: photographs.md
      - Use text: text.md
      - Use signals: signals.md
      - Use slides: slides.md
      - Add covariates: covariates.md
      - Predict numbers: regression.md
      - Predict survival: survival.md
      - Use a neural network: neural.md
      - Label sequences: structured.md
      - Label graphs and grids: graphs.md
      - Solve a factor graph: inference.md
      - See the evidence: evidence.md
      - Serve a model: serving.md
      - Run on a cluster: cluster.md
      - Write your own model: custom-models.md
      - Get public data sets: datasets.md
  - Reference:
      - Commands: reference/commands.md
      - The sweep file: sweep-file.md
      - Sweep keys: reference/keys.md
      - Python: reference/python.md
      - Tables and other data: data.md
      - Arrays, series and tagged text: formats.md
      - Baselines and ensembles: rivals.md
      - The report: report.md
      - The store: store.md
      - Glossary: glossary.md
  - Explanation:
      - Latent models: latent.md
      - Statistics: statistics.md
      - Results: results.md
      - Architecture: architecture.md
