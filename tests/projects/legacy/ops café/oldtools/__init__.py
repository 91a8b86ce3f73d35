NAME = "legacy_cuda"
