"""A store in S3-compatible storage. Credentials, region and endpoint are boto3's usual ones."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from torchmatrix.blobs.store import Stored
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.files.atomic import file_sha256
from torchmatrix.host.network import redact

_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json", ".metadata": "text/plain; charset=utf-8"}
_LOST_THE_RACE = (409, 412)
_ATTEMPTS = 5
_FIX = "Check the bucket, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL. Then run this again."


class Bucket:
    def __init__(self, url: str) -> None:
        match = re.fullmatch(r"s3://([A-Za-z0-9._-]+)(?:/+(.*?))?/*", url)
        if match is None:
            raise BadInput("this names no bucket", "Write s3://BUCKET or s3://BUCKET/PREFIX.")
        self._url, self._bucket, self._prefix = url, match[1], f"{match[2]}/" if match[2] else ""
        # Many servers other than Amazon's refuse the checksums that boto3 would otherwise add.
        config = Config(
            retries={"mode": "standard"},
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with self._errors():
            self._client = boto3.client("s3", config=config)

    def listing(self, folder: str) -> dict[str, int]:
        with self._errors():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix + folder
            )
            items = [item for page in pages for item in page.get("Contents", [])]
        return {item["Key"].removeprefix(self._prefix): item["Size"] for item in items if item["Key"][-1] != "/"}

    def read(self, key: str) -> Stored | None:
        with self._errors():
            found = self._get(key)
            return Stored(found["Body"].read(), found["ETag"]) if found else None

    def size(self, key: str) -> int | None:
        with self._errors():
            listed = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + key, MaxKeys=1)
        return next((item["Size"] for item in listed.get("Contents", []) if item["Key"] == self._prefix + key), None)

    def add(self, key: str, file: Path) -> bool:
        with self._errors():
            for _ in range(_ATTEMPTS):
                if found := self._get(key):
                    digest = hashlib.sha256()
                    for block in found["Body"].iter_chunks(1 << 20):
                        digest.update(block)
                    return digest.hexdigest() == file_sha256(file)
                with file.open("rb") as body:
                    if self._put(key, body, IfNoneMatch="*"):
                        return True
        raise MachineLacks(f"the server neither takes nor has {key}", "Run this again.", place=self._url)

    def swap(self, key: str, data: bytes, old: Stored | None) -> bool:
        condition = {"IfMatch": old.tag} if old else {"IfNoneMatch": "*"}
        with self._errors():
            return self._put(key, data, CacheControl="no-cache", **condition)

    def _get(self, key: str) -> dict[str, Any] | None:
        try:
            return dict(self._client.get_object(Bucket=self._bucket, Key=self._prefix + key))
        except self._client.exceptions.NoSuchKey:
            return None

    def _put(self, key: str, body: bytes | BinaryIO, **more: str) -> bool:
        kind = _TYPES.get(PurePosixPath(key).suffix, "application/octet-stream")
        try:
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=body, ContentType=kind, **more)
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status == 501:
                cause = "the server has no conditional writes, without which a published wheel could be replaced"
                raise MachineLacks(cause, "Publish to a folder, and copy that there.", place=self._url) from error
            if status not in _LOST_THE_RACE:
                raise
            return False
        return True

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            # The server's own message can quote the key id or the signed request.
            cause = f"the server answered {error.operation_name} with {error.response['Error'].get('Code')}"
            raise MachineLacks(cause, _FIX, place=self._url) from None
        except (BotoCoreError, ValueError) as error:
            raise MachineLacks(redact(str(error)).partition("?")[0], _FIX, place=self._url) from None
