version: "2"
linters:
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
