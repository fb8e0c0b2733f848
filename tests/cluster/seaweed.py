"""A real S3 server on loopback."""

import json
import os

from tests.servers.process import LOOPBACK, Server, find_program, free_port

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "scorewatch", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret"}
# Without these the client would ask a cloud metadata service for its region.
ENVIRONMENT = CREDENTIALS | {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}


class Seaweed(Server):
    def __init__(self):
        self._program = find_program("weed")
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        super().__init__()
        self._ports = {
            f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        }
        self._endpoint = f"{LOOPBACK}:{self._ports['s3.port']}"
        self.uri = f"s3://state/prefix?scheme=http&region=us-east-1&endpoint_override={self._endpoint}"

    def _command(self):
        key, secret = CREDENTIALS.values()
        identity = {
            "name": "agent",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = {
            "dir": self.folder,
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "s3.config": self.folder / "s3.json",
            **self._ports,
        }
        flags |= {
            "master.volumeSizeLimitMB": 64,
            "master.telemetry": "false",
            "volume.preStopSeconds": 0,
            "s3.port.iceberg": 0,
        }
        return [self._program, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]

    def _is_ready(self):
        from pyarrow.fs import S3FileSystem

        key, secret = CREDENTIALS.values()
        files = S3FileSystem(
            access_key=key,
            secret_key=secret,
            region="us-east-1",
            scheme="http",
            endpoint_override=self._endpoint,
            allow_bucket_creation=True,
        )
        try:
            files.create_dir("state")
            with files.open_output_stream("state/ready") as file:
                file.write(b"ready")
        except OSError:
            return False
        return True
