version: 1
project: pypi:torchsort==0.1.10
subdirectory: [.]
registry: mirror.example/hub
archs: [sm_52, sm_86]
combinations:
  - {cuda: "12.4", torch: "2.6", python: ["3.11", "3.12"]}
  - {cuda: "13.0", torch: "2.11.0", archs: [sm_90], image: example.com/own:1}
exclude: [cu124-*-py312]
default: [cu124]
build:
  requires: [cython]
  apt: [zlib1g-dev]
  env: {ARCHS: "{archs.numbers}"}
  patches: []
  network: true
  number: 2
  gcc: 12
  mend: {std: false, archs: false, march: false, system_include: false, relative_include: false, cuda_path: false, gpu: false}
test: {command: pytest tests, requires: [pytest], sources: [tests]}
