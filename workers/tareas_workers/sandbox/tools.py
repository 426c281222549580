"""The tools on the worker's PATH, with what they need to run and without their settings and credentials."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tareas_workers.sandbox.links import passes_through

# By the name of a folder of programs: what they keep beside it.
_LIBRARIES = ("lib", "lib64", "libexec", "include", "pyvenv.cfg", "ssl/cacert.pem", "ssl/cert.pem", "Cellar")
_BESIDE = {
    "bin": (*_LIBRARIES, "share"),
    "sbin": _LIBRARIES,
    # pyenv, rbenv, asdf and the like.
    "shims": ("bin", "libexec", "plugins", "pyenv.d", "rbenv.d", "version", "versions", "installs"),
}
# By a program's name: the variable that names its store, the usual one, and the parts that hold programs.
_STORES = {
    "rustup": (
        "RUSTUP_HOME",
        ".rustup",
        ("toolchains", "settings.toml", "update-hashes", "downloads", "tmp"),
    ),
    "uv": ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", (".",)),
}
# On a Windows disk, as on the PATH under WSL, every file is executable. Each would take a mount.
_MOST_LOOSE_PROGRAMS = 100
VARIABLES = tuple(variable for variable, _, _ in _STORES.values())


def on_path(environ: Mapping[str, str], home: Path, folder: Path) -> list[Path]:
    """A command can change what lies in the working `folder`, so no way through it is followed."""
    found: list[Path] = []
    for entry in dict.fromkeys(map(Path, environ.get("PATH", "").split(os.pathsep))):
        with suppress(OSError):
            if not passes_through(entry, folder):
                found += _from(entry, entry.stat().st_mtime_ns, home)
                for program, (variable, usual, parts) in _STORES.items():
                    if (entry / program).exists():
                        found += [Path(environ.get(variable) or home / usual, part) for part in parts]
    return found


@lru_cache(256)
def _from(entry: Path, _changed_at: int, home: Path) -> tuple[Path, ...]:
    """A folder with another name than `bin` may hold anything, so only its programs are shown."""
    whole = entry.name in _BESIDE
    found = [entry, *_beside(entry, home)] if whole else []
    with os.scandir(entry) as names:
        paths = [name.path for name in names if (name.is_symlink() or not whole) and os.access(name, os.X_OK)]
    if not whole and len(paths) > _MOST_LOOSE_PROGRAMS:
        return ()
    # All of /usr is shown anyway, and its hundreds of links would slow each command.
    of_system = entry.resolve().is_relative_to("/usr")
    for path in map(Path, paths):
        if path.is_file() and not (of_system and path.resolve().is_relative_to("/usr")):
            found += [path, *_installed_with(path, home)]
    return tuple(dict.fromkeys(found))


def _installed_with(program: Path, home: Path) -> Iterator[Path]:
    """What belongs to a program that a link leads to, as pipx, uv and npm install them."""
    folder = program.resolve().parent
    if folder.name in _BESIDE:
        yield from (folder, *_beside(folder, home))
    if (folder.parent / "pyvenv.cfg").exists() and (python := folder / "python").is_symlink():
        yield from (python, *_beside(python.resolve().parent, home))


def _beside(folder: Path, home: Path) -> list[Path]:
    # In these two, `share` holds a person's own data.
    personal = folder.parent.resolve() in (home.resolve(), home.resolve() / ".local")
    paths = [
        folder.parent / name for name in _BESIDE.get(folder.name, ()) if not (personal and name == "share")
    ]
    return [path for path in paths if os.path.lexists(path)]
