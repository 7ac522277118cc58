# To add a page: write it under docs/, name it in `nav` below, and list it in docs/index.md.
site_name: lineal
site_description: Linear regression, from a spreadsheet to a file larger than memory.
strict: true
hooks: [docs/_site/hooks.py]
exclude_docs: |
  _site/*.py
  __pycache__/
watch: [examples, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  icon:
    logo: material/chart-scatter-plot
  palette:
    primary: blue grey
    accent: blue
  features: [navigation.sections, navigation.footer, search.highlight]
extra_css: [_site/style.css]
extra:
  generator: false
  polyfills: [_site/iframe-worker.js]

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/_site/docstrings.py]
            # Importing a kernel built for another processor would crash the build.
            allow_inspection: false
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 4

nav:
  - Contents: index.md
  - Course:
      - course/first-line.md
      - course/reading-the-table.md
      - course/several-predictors.md
      - course/curves.md
      - course/gradient-descent.md
      - course/checking.md
      - course/your-own-data.md
  - Guides:
      - tutorial.md
      - data.md
      - inference.md
      - answers.md
      - pictures.md
      - outliers.md
      - ranges.md
      - mixed.md
      - time.md
      - choosing.md
      - penalties.md
      - panels.md
      - many.md
      - windows.md
      - scale.md
      - databases.md
      - sql.md
      - sklearn.md
      - migrating.md
  - Reference:
      - cli.md
      - fit.md
      - api.md
      - formulas.md
      - solvers.md
      - accuracy.md
      - benchmarks.md
      - model-file.md
      - architecture.md
      - examples/README.md
