version: "2"
run:
  build-tags: [browser, corpus, netns, onnx, suricata]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, modernize, nilerr, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    depguard:
      rules:
        reassembly:
          files: ["**/reassembly/**"]
          deny:
            - {pkg: weir/detectors, desc: reassembly knows no detectors}
            - {pkg: weir/rules, desc: reassembly knows no rules}
            - {pkg: weir/sensor, desc: reassembly knows no sensor}
        detectors:
          files: ["**/detectors/**"]
          list-mode: lax
          allow: [weir/reassembly/subject, weir/reassembly/prefetch]
          deny:
            - {pkg: weir/reassembly, desc: detectors use only the plain types of reassembly}
            - {pkg: weir/rules, desc: detectors know no rules}
            - {pkg: weir/sensor, desc: detectors know no sensor}
        rules:
          files: ["**/rules/**"]
          list-mode: lax
          allow: [weir/reassembly/subject, weir/detectors/plugin, weir/detectors/finding, weir/detectors/disk, weir/detectors/lazy]
          deny:
            - {pkg: weir/reassembly, desc: rules use only the plain types of reassembly}
            - {pkg: weir/detectors, desc: rules use only the plain types of detectors}
            - {pkg: weir/sensor, desc: rules know no sensor}
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [weir]
