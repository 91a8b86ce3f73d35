from torch.utils.ffi import create_extension

create_extension("_ext", headers=[], sources=[]).build()
