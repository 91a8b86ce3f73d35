import json
import re

from support.projects import append, build_record, copy_project, edit, wheel_of
from support.tool import torchmatrix


def test_a_rebuild_has_the_same_bytes_and_a_plain_build_the_same_kernels(built):
    # The engine is the record's, whatever is asked for now.
    ran = torchmatrix("verify", "--against-plain", "--json", cwd=built, env={"TORCHMATRIX_ENGINE": "podman"})
    (result,) = ran.json["results"]
    assert (result["status"], result["differences"], result["kernel_differences"]) == ("identical", [], [])
    compiled = re.findall(r"compiled (\S+) \((\w+)", wheel_of(built).with_name("verify.log").read_text())
    assert sorted(file for file, _ in compiled) == ["kernel.cu", "kernel.cu", "module.cpp", "module.cpp"]
    assert not [how for _, how in compiled if "cache" in how]


def test_what_depends_on_the_folder_is_named_by_file_and_section(tmp_path):
    project = copy_project(tmp_path, "launcher")
    edit(project / "matrix.yaml", "sm_75, sm_80, ", "")
    append(project / "kernel.cu", '#include "where.h"\nextern "C" const char* where() { return WHERE; }\n')
    write = "open('where.h', 'w').write('#define WHERE \"%08x\"' % zlib.crc32(os.getcwdb()))"
    edit(project / "setup.py", "library = ", f"import os, zlib\n{write}\nlibrary = ")
    torchmatrix("build", cwd=project)
    before = wheel_of(project, "launcher").read_bytes()
    ran = torchmatrix("verify", "--json", cwd=project, code=1)
    (result,) = ran.json["results"]
    (difference,) = result["differences"]
    assert (result["status"], difference["file"]) == ("different", "launcher/kernel.so")
    assert difference["sections"] == [".rodata"]
    assert "launcher/kernel.so: it differs in .rodata" in ran.err
    assert wheel_of(project, "launcher").read_bytes() == before
    assert wheel_of(project, "launcher").with_name("rebuilt.zip").read_bytes() != before


def test_a_kernel_that_the_plain_build_makes_otherwise_is_named(tmp_path):
    project = copy_project(tmp_path, "launcher")
    edit(project / "matrix.yaml", "sm_75, sm_80, ", "")
    edit(project / "kernel.cu", "*out = 1", "*out = VALUE")
    is_plain = "json.load(open(os.environ['CC'].replace('bin/gcc', 'wrapper.json')))['policy']['plain']"
    define = f"import json, os\nlibrary.define_macros = [('VALUE', '2' if {is_plain} else '1')]\n"
    edit(project / "setup.py", "library.libraries", define + "library.libraries")
    torchmatrix("build", cwd=project)
    (result,) = torchmatrix("verify", "--against-plain", "--json", cwd=project, code=1).json["results"]
    assert (result["status"], result["differences"]) == ("different", [])
    assert any("fill" in line for line in result["kernel_differences"])


def test_the_pins_are_the_records(built):
    record = build_record(built)
    record["pins"]["libstdcxx"] = dict.fromkeys(record["pins"]["libstdcxx"], "0" * 64)
    wheel_of(built).with_name("build.json").write_text(json.dumps(record))
    (result,) = torchmatrix("verify", "--json", cwd=built, code=1).json["results"]
    assert (result["status"], "hash" in result["error"]["cause"]) == ("failed", True)


def test_other_sources_are_refused_before_anything_is_built(built):
    append(built / "kernel.cu", "// changed\n")
    assert "built from other sources" in torchmatrix("verify", cwd=built, code=2).err


def test_a_wheel_must_be_there(project):
    assert "lacks a finished wheel" in torchmatrix("verify", cwd=project, code=2).err
