archs: [sm_86]
combinations:
  - {cuda: "12.4", torch: "2.6.0"}
test: {command: python -c "import torch; from nms import gpu_nms; assert gpu_nms.size() == 64"}
