# yaml-language-server: $schema=docs/matrix.schema.json
version: 1
subdirectory: pkg/ops
archs: [sm_52, sm_61, sm_70, sm_75, sm_80, sm_86, sm_89, sm_90]
combinations:
  - {cuda: "10.2", torch: "1.9.0"}
  - {cuda: "11.3", torch: "1.12.1"}
  - {cuda: "11.7", torch: "2.0.1"}
  - {cuda: "11.8", torch: "2.6.0"}
  - {cuda: "12.1", torch: "2.4.1"}
  - {cuda: "12.4", torch: "2.6.0"}
  - {cuda: "12.6", torch: ["2.7.1", "2.14.1"]}
  - {cuda: "12.8", torch: "2.10.0"}
  - {cuda: "13.0", torch: ["2.11.0", "2.14.1"]}
  - {cuda: "13.2", torch: "2.15.0"}
default: [cu124-torch2.6.0]
test:
  command: pytest tests/ops
  requires: [pytest]
  sources: [tests/ops, tests/stored/1/modules]
