"""`docker`, but `image save` writes OCI's layout, which coworld needs and older engines lack."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile

docker, arguments = os.environ["REAL_DOCKER"], sys.argv[1:]
if arguments[:2] != ["image", "save"]:
    os.execv(docker, [docker, *arguments])

with (
    tarfile.open(fileobj=io.BytesIO(subprocess.check_output([docker, *arguments]))) as saved,
    tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as converted,
):

    def add(name, content):
        member = tarfile.TarInfo(name)
        member.size = len(content)
        converted.addfile(member, io.BytesIO(content))

    def blob(kind, content):
        digest = hashlib.sha256(content).hexdigest()
        add(f"blobs/sha256/{digest}", content)
        return {
            "mediaType": f"application/vnd.oci.image.{kind}",
            "digest": f"sha256:{digest}",
            "size": len(content),
        }

    [image] = json.load(saved.extractfile("manifest.json"))
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": blob("config.v1+json", saved.extractfile(image["Config"]).read()),
        "layers": [blob("layer.v1.tar", saved.extractfile(layer).read()) for layer in image["Layers"]],
    }
    index = {"schemaVersion": 2, "manifests": [blob("manifest.v1+json", json.dumps(manifest).encode())]}
    add("index.json", json.dumps(index).encode())
