"""Stand-ins for GitHub's and GitLab's runners: they run a pipeline's own commands, job by job, in fresh checkouts.

sudo, apt-get, virtualenv and pip do nothing here, nor does docker unless a job is given a daemon. gh and uv only note
how they were called. The artifact actions are copies between folders.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from itertools import count
from pathlib import Path

from support.programs import installed
from support.projects import copy_project, edit
from torchmatrix.index.record import MANIFEST

_EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")


class Runner:
    def __init__(self, repository, folder, variables, gpu, daemons=None):
        """`daemons` holds the DOCKER_HOST of each GitHub job, by its name and shard."""
        self.repository, self.folder, self.gpu, self.daemons = repository, folder, gpu, daemons or {}
        self.artifacts = {}
        self._numbers = count()
        (stubs := folder / "stubs").mkdir(parents=True)
        self._calls = folder / "calls"
        self._calls.touch()
        scripts = dict.fromkeys(("sudo", "apt-get", "virtualenv", "pip"), "") | (
            {} if daemons else {"docker": "exit 1"}
        )
        scripts |= {name: f'echo {name} "$@" >> {shlex.quote(str(self._calls))}' for name in ("gh", "uv")}
        for name, script in scripts.items():
            (stubs / name).write_text(f"#!/bin/sh\n{script}\n")
            (stubs / name).chmod(0o755)
        self.variables = os.environ | {name: value for name, value in variables.items() if value is not None}
        self.variables["GITHUB_WORKFLOW_REF"] = "me/ext/.github/workflows/wheels.yml@refs/tags/v1"
        self.variables["PATH"] = os.pathsep.join([str(stubs), str(Path(sys.executable).parent), self.variables["PATH"]])

    @property
    def calls(self):
        return self._calls.read_text().splitlines()

    def github(self, workflow, jobs, **inputs):
        for name in jobs:
            job = workflow["jobs"][name]
            for shard in job.get("strategy", {}).get("matrix", {}).get("shard", [0]):
                daemon = {"DOCKER_HOST": self.daemons[name, shard]} if (name, shard) in self.daemons else {}
                context = {"matrix.shard": str(shard), "github.token": self.variables["GITHUB_TOKEN"]}
                context |= {"github.run_attempt": "1"} | {f"inputs.{key}": text for key, text in inputs.items()}
                self._github_job(job | {"env": job.get("env", {}) | daemon}, context)

    def gitlab(self, pipeline, chosen):
        """`chosen` names stages or jobs."""
        defined = {name: job for name, job in pipeline.items() if name[0] != "." and isinstance(job, dict)}
        jobs = {name: job for name in defined if "script" in (job := _extended(pipeline, defined[name]))}
        for stage in chosen:
            earlier = [name for name in self.artifacts if name.startswith(("build", "test"))]
            for name, job in ((name, job) for name, job in jobs.items() if stage in (name, job["stage"])):
                checkout = self._checkout()
                for needed in job.get("needs", job.get("dependencies", earlier)):
                    shutil.copytree(self.artifacts[needed], checkout / "dist", dirs_exist_ok=True)
                own = {key: value for key, value in job.get("variables", {}).items() if not key.startswith("DOCKER")}
                own |= {"TORCHMATRIX_IMAGE_CACHE": "localhost/unused"} | (self.gpu if "GPU" in job["tags"][0] else {})
                self._shell("\n".join([*job.get("before_script", []), *job["script"]]), checkout, own)
                if "artifacts" in job:
                    self.artifacts[name] = checkout / job["artifacts"]["paths"][0]

    def _github_job(self, job, context):
        def filled(values):
            return {key: _EXPRESSION.sub(lambda m: context.get(m[1], ""), str(text)) for key, text in values.items()}

        checkout = self._checkout()
        (exported := checkout.with_suffix(".env")).touch()
        own = filled(job.get("env", {})) | {"GITHUB_ENV": str(exported)} | (self.gpu if "GPU" in job["runs-on"] else {})
        for step in (step for step in job["steps"] if "github-hosted" not in step.get("if", "")):
            action, inputs = step.get("uses", "").partition("@")[0], filled(step.get("with", {}))
            if "run" in step:
                own |= dict(line.split("=", 1) for line in exported.read_text().splitlines())
                self._shell(step["run"], checkout, own | filled(step.get("env", {})))
            elif action == "actions/checkout" and "ref" in inputs:
                subprocess.run(["git", "switch", "--quiet", inputs["ref"]], cwd=checkout, check=True)
            elif action.startswith("actions/upload-"):
                self.artifacts[inputs["name"]] = checkout / inputs["path"]
            elif action == "actions/deploy-pages":
                self.artifacts["pages"] = self.artifacts.pop(inputs["artifact_name"])
            elif action == "actions/download-artifact":
                for name in (name for name in self.artifacts if fnmatch(name, inputs.get("name") or inputs["pattern"])):
                    shutil.copytree(self.artifacts[name], checkout / inputs["path"], dirs_exist_ok=True)

    def _checkout(self):
        checkout = self.folder / f"job-{next(self._numbers)}"
        subprocess.run(["git", "clone", "--quiet", self.repository, checkout], check=True)
        return checkout

    def _shell(self, script, checkout, variables):
        subprocess.run(["bash", "-ec", script], cwd=checkout, env=self.variables | variables, check=True)


def two_shards(folder, first="", second=""):
    """A repository with two combinations. `first` and `second` add keys to them."""
    copy_project(folder, "launcher")
    edit(folder / "matrix.yaml", "sm_75, sm_80, ", "")
    edit(folder / "matrix.yaml", '"2.6.0"}', f'"2.6.0"{first}}}\n  - {{cuda: "13.0", torch: "2.11.0"{second}}}')
    (folder / "tests/test_cpu.py").write_text(
        "import launcher\n\ndef test_it():\n    assert launcher.LIBRARY.exists()\n"
    )
    return committed(folder)


def committed(folder):
    git = installed("git")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message", "Start"]):
        subprocess.run([git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def published(site):
    wheels = json.loads((site / MANIFEST).read_text())["wheels"]
    return sorted((wheel["cuda"], wheel["evidence"]["sm_90"]) for wheel in wheels)


def _extended(pipeline, job):
    names = job.get("extends", [])
    layers = [*(_extended(pipeline, pipeline[name]) for name in ([names] if isinstance(names, str) else names)), job]
    variables = {key: value for layer in layers for key, value in layer.get("variables", {}).items()}
    return {key: value for layer in layers for key, value in layer.items()} | {"variables": variables}
