site_name: photoz
site_description: Photometric redshifts with calibrated PDFs, from a catalogue to a report
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/references.py]

theme:
  name: readthedocs
  highlightjs: false
extra_css: [style.css]

nav:
  - index.md
  - Guide:
      - tutorial.md
      - atlas.md
      - catalogues.md
      - pipeline.md
      - pdfs.md
      - report.md
      - nz.md
      - clusters.md
      - ecosystem.md
      - annz2.md
  - Method:
      - method.md
      - glossary.md
      - accuracy.md
      - performance.md
      - limits.md
      - credits.md
  - Reference:
      - commands.md
      - config.md
      - api.md
      - model-file.md
      - architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            separate_signature: true
            line_length: 100
            show_source: false
            merge_init_into_class: true
