"""What every sandbox shows of the system: its programs and libraries, and the settings that they need."""

import os
import stat
from functools import cache
from pathlib import Path

_PROGRAMS = "usr bin sbin lib lib32 lib64 libx32 nix/store sys/devices/system/cpu"
# Named one by one, since /etc also holds passwords, and not all of them are closed to other users.
_SETTINGS = (
    "alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-* passwd group nsswitch.conf localtime "
    "timezone locale.alias os-release debian_version services protocols mime.types magic terminfo fonts "
    "ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates/extracted crypto-policies pki/ca-trust pki/java "
    "pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf java java-* maven/m2.conf maven/logging python3* "
    "perl php R texmf groff ImageMagick-* chromium.d"
)
# These lie among the programs, and hold settings and data.
NOT_PROGRAMS = tuple(map(Path, ("/usr/local/etc", "/usr/local/var", "/usr/src", "/usr/etc/npmrc")))


@cache
def shown() -> tuple[Path, ...]:
    return (*(Path("/", name) for name in _PROGRAMS.split()), *_settings())


@cache
def private_settings() -> tuple[Path, ...]:
    """Those that only their owner may read. A worker that is root would be that owner."""
    found = []
    for top in _settings():
        inner = [Path(folder, name) for folder, folders, files in os.walk(top) for name in folders + files]
        found += [path for path in [top, *inner] if not path.lstat().st_mode & stat.S_IROTH]
    return tuple(found)


def _settings() -> list[Path]:
    return [path for pattern in _SETTINGS.split() for path in Path("/etc").glob(pattern)]
