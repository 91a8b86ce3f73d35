archs: [sm_75, sm_80, sm_90]
combinations:
  - {cuda: "12.4", torch: "2.6.0"}
test: {command: pytest tests, requires: [pytest], sources: [tests]}
