"""The lock has a wheel of everything that `course.py` installs, on each system, so that nobody needs a compiler."""

import tomllib

import pytest
from lessons import ROOT
from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename

PACKAGES = tomllib.loads((ROOT / "uv.lock").read_text(encoding="utf-8"))["package"]
# The values of sys_platform, os_name and platform_machine, and the wheels that fit.
SYSTEMS = {
    "Linux": ("linux", "posix", "x86_64", ["manylinux1_x86_64", *(f"manylinux_2_{n}_x86_64" for n in range(5, 35))]),
    "Windows": ("win32", "nt", "AMD64", ["win_amd64"]),
    "Apple silicon": ("darwin", "posix", "arm64", list(tags.mac_platforms((14, 0), "arm64"))),
    "Intel Mac": ("darwin", "posix", "x86_64", list(tags.mac_platforms((13, 0), "x86_64"))),
}
SUPPORTED = [
    (system, minor) for system in SYSTEMS for minor in (11, 12, 13, 14) if (system, minor) != ("Intel Mac", 14)
]


def installed(markers):
    """The packages that the lock gives for these values of the environment markers, the course first."""
    (course,) = (package for package in PACKAGES if package["name"] == "gctutor")
    found, needs = [course], [*course["dependencies"], *course["dev-dependencies"]["dev"]]
    for need in needs:
        if "marker" in need and not Marker(need["marker"]).evaluate(markers):
            continue
        versions = (package for package in PACKAGES if package["name"] == need["name"])
        (package,) = (p for p in versions if "version" not in need or p["version"] == need["version"])
        for extra in need.get("extra", []):
            needs += package["optional-dependencies"][extra]
        if package not in found:
            found.append(package)
            needs += package.get("dependencies", [])
    return found


def wheel_tags(package):
    names = (wheel["url"].rpartition("/")[2] for wheel in package.get("wheels", []))
    return {tag for name in names for tag in parse_wheel_filename(name)[3]}


@pytest.mark.parametrize(("system", "minor"), SUPPORTED)
def test_nothing_has_to_be_compiled(system, minor):
    platform, os_name, machine, platforms = SYSTEMS[system]
    markers = {"sys_platform": platform, "os_name": os_name, "platform_machine": machine}
    markers |= {"python_version": f"3.{minor}", "python_full_version": f"3.{minor}.9"}
    accepted = {
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    }
    _, *packages = installed(markers)
    assert len(packages) > 100
    assert [package["name"] for package in packages if not accepted & wheel_tags(package)] == []
