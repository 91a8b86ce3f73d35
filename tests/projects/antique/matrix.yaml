archs: [sm_90]
combinations:
  - {cuda: "13.0", torch: "2.11.0", python: "3.12"}
test: {command: pytest tests, requires: [pytest], sources: [tests]}
