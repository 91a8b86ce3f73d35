# Causes that lie in a project's Python and its build scripts, which newer Pythons and tools no longer take.
causes:
  removed-python-api:
    is_mended: true
    fix:
      - '{culprit|The project} uses {name}, which this Python{python: |} no longer has.'
      - 'Use its successor in the standard library, or a newer version of that package.'
    signs:
      - {form: missing_module, name: 'imp|distutils(\.\w+)*'}
      - {form: missing_module, name: 'cgi|pipes|imghdr|lib2to3|asyncore', is_mended: false}
      - match:
          - 'cannot import name \W(?P<name>\w+)\W from \Wcollections\W'
          - 'module \Wcollections\W has no attribute \W(?P<name>\w+)'
          - 'module \Winspect\W has no attribute \W(?P<name>getargspec)'
      - form: missing_header
        name: 'longintrepr\.h'
        fix: &generated
          - '{place|The C source} was written or generated for an older Python than this one{python:, |}.'
          - 'If Cython made it, delete it and build with Cython 3. If it is a copy of pybind11, update that.'
      - {form: undeclared, name: 'ob_digit|curexc_(type|value|traceback)|exc_(type|traceback)|use_tracing|tp_print', fix: *generated}
      - {match: ['too few arguments to function \W+(?:int )?_PyLong_AsByteArray'], fix: *generated}
      - {match: ['invalid use of incomplete type \W+PyFrameObject'], fix: *generated, is_mended: false}

  removed-numpy-api:
    is_mended: true
    fix:
      - '{culprit|The project} uses {name} of NumPy, which has been removed.'
      - 'Use its successor, or a newer version of that package.'
    signs:
      - match:
          - 'module \Wnumpy\W has no attribute \W(?P<name>float|int|bool|object|complex|str|long)\W'
          - '`np\.(?P<name>\w+)` was removed in the NumPy 2'
      - {form: missing_module, name: 'numpy\.distutils(\.\w+)*'}
      - match: ['\.pyx:\d+:\d+: Invalid type\.']
        near: '\b(?:np|numpy)\.(?P<name>(?:int|long)_t)\b'

  build-script-outdated:
    fix: ['The build script has something that today''s tools refuse.']
    signs:
      - match: ['Invalid dash-separated key \W(?P<name>[\w-]+)']
        fix: ['This setuptools refuses the key {name} in setup.cfg. Write it with underscores, or upgrade setuptools, which takes it again from 78.0.2.']
      - match: ['use_2to3 is invalid']
        fix: ['setuptools 58 removed `use_2to3`. Take it out of setup.py.']
        is_mended: true
      - match: ['setup script specifies an absolute path']
        fix: ['setup.py names a source by its absolute path, which setuptools refuses. Name it from the folder of setup.py.']
      - match: ['Compatibility with CMake < 3\.5 has been removed']
        fix: ['CMake 4 refuses this project''s `cmake_minimum_required`. Set CMAKE_POLICY_VERSION_MINIMUM=3.5 in the environment.']
        is_mended: true
      - match: ['multiple rules generate (?P<name>\S+\.o)']
        fix: ['Two sources that differ only in their ending would both be compiled to {name}. Rename one of them.']
        is_mended: true
