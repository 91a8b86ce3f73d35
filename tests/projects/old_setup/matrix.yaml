archs: [sm_86]
combinations:
  - {cuda: "12.4", torch: "2.6.0"}
# This setuptools refuses the dashes in setup.cfg.
build: {requires: ["setuptools==78.0.1"]}
test: {command: pytest tests, requires: [pytest], sources: [tests]}
