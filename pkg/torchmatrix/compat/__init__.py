"""Facts about CUDA, torch, images and GPUs, and the rules over them. Touches nothing."""
