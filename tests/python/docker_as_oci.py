"""`docker`, but `image save` writes OCI's layout, which coworld needs and older engines lack.

For such an engine it also adds a layer that is packed with zstd, as a newer engine's may be, unless
PLAIN_LAYERS is set: an older engine could not pull that image.
"""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile

# One frame with one block: 1,024 zeros, which are an empty tar.
EMPTY_ZSTD_LAYER = bytes.fromhex("28b52ffd 0000 032000 00")

docker, arguments = os.environ["REAL_DOCKER"], sys.argv[1:]
if arguments[:2] != ["image", "save"]:
    os.execv(docker, [docker, *arguments])

archive = subprocess.check_output([docker, *arguments])
with tarfile.open(fileobj=io.BytesIO(archive)) as saved:
    if "oci-layout" in saved.getnames():
        sys.stdout.buffer.write(archive)
        sys.exit()

with (
    tarfile.open(fileobj=io.BytesIO(archive)) as saved,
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
    if "PLAIN_LAYERS" not in os.environ:
        manifest["layers"].append(blob("layer.v1.tar+zstd", EMPTY_ZSTD_LAYER))
    index = {"schemaVersion": 2, "manifests": [blob("manifest.v1+json", json.dumps(manifest).encode())]}
    add("index.json", json.dumps(index).encode())
