"""Builds the static binaries into a wheel, for this machine or for GOOS and GOARCH."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent.parent
PROGRAMS = ["tap-mongodb", "target-postgres-fast"]

# The binaries are static, so one Linux wheel serves glibc and musl.
PLATFORM_TAGS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout.strip()


def version() -> str:
    """Return the release's tag or, between releases, the last tag and the commit."""
    if not (ROOT / ".git").exists():
        return "0+unknown"
    described = output_of("git", "describe", "--tags", "--match", "v[0-9]*", "--always", "--dirty")
    parts = re.fullmatch(r"v(.+?)(?:-(\d+-g\w+(?:-dirty)?|dirty))?", described)
    release, since = parts.groups() if parts else ("0", f"g{described}")
    return f"{release}+{since.replace('-', '.')}" if since else release


class GoBuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        platform = "/".join(output_of("go", "env", "GOOS", "GOARCH").split())
        suffix = ".exe" if platform.startswith("windows") else ""
        self.folder = tempfile.TemporaryDirectory()
        flags = f"-s -w -X tap-mongodb/singer/cli.stamped={self.metadata.version}"
        packages = [f"./cmd/{name}" for name in PROGRAMS]
        subprocess.run(
            ["go", "build", "-trimpath", "-buildvcs=false", "-ldflags", flags, "-o", self.folder.name, *packages],
            cwd=ROOT,
            env={**os.environ, "CGO_ENABLED": "0"},
            check=True,
        )
        build_data["shared_scripts"] = {str(Path(self.folder.name, name + suffix)): name + suffix for name in PROGRAMS}
        build_data["pure_python"] = False
        if platform in PLATFORM_TAGS:
            build_data["tag"] = f"py3-none-{PLATFORM_TAGS[platform]}"
        else:
            build_data["infer_tag"] = True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
