# The first combination compiles the wheel. The others take that wheel, and test it under their own torch.
version: 1
archs: [sm_80, sm_90]
combinations:
  - {cuda: "13.0", torch: ["2.11.0", "2.14.1"]}
  - {cuda: "13.2", torch: "2.15.0"}
test: {command: pytest tests, requires: [pytest], sources: [tests]}
