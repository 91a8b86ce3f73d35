"""SeaweedFS on loopback: a real S3 server, with signatures and conditional writes."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from support.programs import from_conda_forge
from support.services import wait_until

KEY, SECRET = "the-key-id", "the-secret-of-the-test-server"


@contextmanager
def s3_server(folder):
    """Yields a client, and the variables that lead to this server and nowhere else. It has a bucket `wheels`."""
    identities = [
        {"name": "publisher", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]},
        {"name": "anonymous", "actions": ["Read"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    argv = [from_conda_forge("seaweedfs") / "bin/weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    argv += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none"]
    argv += ["-volume.max=20", "-master.volumeSizeLimitMB=16", "-volume.minFreeSpace=0", "-s3.localSocket=s3.sock"]
    argv += ["-filer.localSocket=filer.sock", *(f"{name}={port}" for name, port in ports.items())]
    url = f"http://127.0.0.1:{ports['-s3.port']}"
    variables = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ENDPOINT_URL_S3": url,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    client = boto3.client("s3", "us-east-1", endpoint_url=url, config=Config(retries={"max_attempts": 0}), **keys)
    with (folder / "log").open("w") as log, subprocess.Popen(argv, cwd=folder, stdout=log, stderr=log) as server:
        try:
            wait_until(lambda: server.poll() is not None or _is_ready(client))
            assert server.poll() is None, (folder / "log").read_text()
            yield client, variables
        finally:
            server.kill()


def _is_ready(client):
    try:
        if not client.list_buckets().get("Buckets"):
            client.create_bucket(Bucket="wheels")
        client.put_object(Bucket="wheels", Key="ready", Body=b"yes")
    except (BotoCoreError, ClientError):
        return False
    return True


def _free_ports(number):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(number)]
