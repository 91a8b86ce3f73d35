class _SystemInfo:
    """What build scripts ask of numpy.distutils, which is gone from Python 3.12 on."""

    @staticmethod
    def get_info(name, notfound_action=0):
        import os
        import sys

        folders = [*filter(None, os.environ.get("LIBRARY_PATH", "").split(":")), sys.prefix + "/lib"]
        folders += ["/usr/local/lib", "/usr/lib64", "/usr/lib", "/usr/lib/x86_64-linux-gnu"]
        choices = {"mkl": ["mkl_rt"], "blas_opt": ["openblas", "blas"], "lapack_opt": ["openblas", "lapack"]}
        for library in choices.get(name, [name]):
            for folder in folders:
                if os.path.exists(f"{folder}/lib{library}.so"):
                    return {"libraries": [library], "library_dirs": [folder], "language": "c"}
        return {}

    @staticmethod
    def get_numpy_include_dirs():
        import numpy

        return [numpy.get_include()]
