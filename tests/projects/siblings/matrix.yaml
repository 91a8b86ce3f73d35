subdirectory: [ops, core]
archs: [sm_86]
combinations:
  - {cuda: "12.4", torch: "2.6.0"}
test: {command: python -c "import opslib; assert opslib.corelib.ANSWER == 42", requires: [pytest]}
