"""A folder as JSON, with what git cannot hold: modes, empty folders, and an overlay's marks."""

import base64
import json
import os
import stat

ROOT = "/srv"
# An overlay's other attributes hold handles of files on one disk, and it works without them.
_OPAQUE = "user.overlay.opaque"
# These tell of the machine: a run's /tmp has a mount point for each of its programs' folders.
_LEFT_OUT = ("runs/*/tmp/*", "runs/*/ssh", "runs/*/authorities.pem")


def freeze(folder, names):
    paths = (path for name in names for path in _within(folder / name))
    lines = (f"{json.dumps(str(path.relative_to(folder)))}: {json.dumps(_entry(path))}" for path in paths)
    return "{\n" + ",\n".join(lines).replace(str(folder), ROOT) + "\n}\n"


def _within(path):
    if any(map(path.match, _LEFT_OUT)):
        return
    mode = path.lstat().st_mode
    if not stat.S_ISDIR(mode):
        yield path
    # The kernel's scratch folder has no permissions, and is made anew at each mount.
    elif mode & stat.S_IRUSR:
        yield path
        for inner in sorted(path.iterdir()):
            yield from _within(inner)


def _entry(path):
    mode = path.lstat().st_mode
    entry = {"mode": f"{mode:o}"}
    if stat.S_ISLNK(mode):
        entry["link"] = str(path.readlink())
    elif stat.S_ISDIR(mode):
        entry["opaque"] = _OPAQUE in os.listxattr(path)
    elif stat.S_ISREG(mode):
        try:
            # Git's trace tells of the machine that it ran on.
            entry["text"] = "" if path.name == "git-trace" else path.read_bytes().decode()
        except UnicodeDecodeError:
            entry["base64"] = base64.b64encode(path.read_bytes()).decode()
    return entry


def thaw(text, folder):
    for name, entry in json.loads(text).items():
        path, mode = folder / name, int(entry["mode"], 8)
        path.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(mode):
            path.symlink_to(entry["link"])
            continue
        if stat.S_ISCHR(mode):
            # A deletion. Anyone may make this one device.
            os.mknod(path, mode, os.makedev(0, 0))
        elif stat.S_ISDIR(mode):
            path.mkdir(exist_ok=True)
            if entry["opaque"]:
                os.setxattr(path, _OPAQUE, b"y")
        elif "text" in entry:
            path.write_bytes(entry["text"].replace(ROOT, str(folder)).encode())
        else:
            path.write_bytes(base64.b64decode(entry["base64"]))
        path.chmod(stat.S_IMODE(mode))
