project:
  type: website

format:
  html:
    theme: default
    html-math-method: mathml
    toc: true

website:
  search: true
  navbar:
    background: primary
  sidebar:
    style: floating
    collapse-level: 1

metadata-files: [nbdev.yml, sidebar.yml]
