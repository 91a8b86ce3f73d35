archs: [sm_86]
combinations:
  - {cuda: "12.4", torch: "2.6.0"}
test: {requires: [pytest]}
