site_name: numkern
theme: readthedocs
nav:
  - index.md
  - Guides:
      - tables.md
      - uncertainty.md
      - explaining.md
      - next-experiments.md
      - classification.md
      - verifying.md
      - outliers.md
      - metric-learning.md
      - sparse-coding.md
      - denoising.md
      - your-own-kernel.md
      - scale.md
      - gpu.md
      - saving.md
      - migrating.md
  - Reference:
      - glossary.md
      - api.md
      - mathematics.md
      - benchmarks.md
      - experiments.md
      - data.md
      - limits.md
      - file-format.md
  - contributing.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
validation:
  anchors: warn
