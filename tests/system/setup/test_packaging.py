"""What `cmake --install` and the Debian package hold. test_examples.py builds programs against the former."""

import re
import stat

from harness import MIB, REPOSITORY, checksum, random_file
from installed import BUILD, installation, tool

SITE = """
site: two
nodes:
  centre: {{address: "127.0.0.1:{port}", queues: {{images: {{}}}}}}
  hospital: {{links: [centre]}}
"""


def check_transfer(bench, ferry):
    """With that program alone, where the harness's networks would use the build's."""
    (bench.folder / "site.yaml").write_text(SITE.format(port=bench.free_port()))
    bench.spawn("site", "run", "site.yaml", program=ferry).wait_for_output("ready")
    scan = random_file(bench.folder / "scan.dcm", 2 * MIB)
    bench.cli(
        "-c",
        "site.nodes/hospital/node.yaml",
        "send",
        "images@centre",
        "--file",
        scan,
        "--wait",
        program=ferry,
    )
    bench.cli(
        "-c", "site.nodes/centre/node.yaml", "recv", "images", "--dir", "in", "--count", 1, program=ferry
    )
    assert checksum(bench.folder / "in" / scan.name) == checksum(scan)


def test_an_installation_is_whole_and_names_no_other_place(bench):
    ferry = installation()
    printed = {
        "share/man/man1/ferry.1": ["manual"],
        "share/bash-completion/completions/ferry": ["completion", "bash"],
        "share/zsh/site-functions/_ferry": ["completion", "zsh"],
    }
    for path, words in printed.items():
        assert (ferry.prefix / path).read_text() == bench.cli(
            *words, program=ferry.prefix / "bin/ferry"
        ).stdout
    assert bench.cli("--version").stdout.split() == ["ferry", *ferry.pkg_config("--modversion")]
    for path in [*ferry.libraries.glob("pkgconfig/*"), *ferry.libraries.glob("cmake/ferry/*")]:
        assert str(REPOSITORY) not in path.read_text()
    for binary in (ferry.prefix / "bin/ferry", ferry.libraries / "libferry.so"):
        assert not re.search("RPATH|RUNPATH", tool("readelf", "--dynamic", binary))


def test_a_c_project_finds_the_package_and_links_either_library(bench):
    ferry = installation()
    (bench.folder / "version.c").write_text(
        "#include <ferry/ferry.h>\n#include <stdio.h>\n"
        'int main(void) { ferry_connection* none; ferry_connect("?", NULL, &none); puts(ferry_version()); }\n'
    )
    (bench.folder / "CMakeLists.txt").write_text(
        """
        cmake_minimum_required(VERSION 3.25)
        project(version C)
        find_package(ferry 0.1 REQUIRED)
        foreach(kind ferry c static)
            add_executable(${kind} version.c)
            target_link_libraries(${kind} ferry::${kind})
        endforeach()
        """
    )
    built = ferry.cmake(bench.folder)
    for kind in ("ferry", "c", "static"):
        assert tool(built / kind).split() == ferry.pkg_config("--modversion")
        assert ("libferry" in tool("readelf", "--dynamic", built / kind)) == (kind != "static")


def test_the_debian_package_is_in_order_and_carries_a_file_between_two_nodes(bench):
    installation()  # Skips a build with sanitizers.
    tool(
        "cpack",
        "--config",
        BUILD / "CPackConfig.cmake",
        "-B",
        bench.folder,
        "-D",
        "CPACK_DEBIAN_COMPRESSION_TYPE=gzip",
    )
    (package,) = bench.folder.glob("ferry_*.deb")
    root = bench.folder / "root"
    tool("dpkg-deb", "--raw-extract", package, root)

    depends = {each.split()[0] for each in tool("dpkg-deb", "--field", package, "Depends").split(",")}
    assert {
        "acl",
        "adduser",
        "tzdata",
        "libc6",
        "libssl3",
        "liblmdb0",
        "libuv1",
        "libqpid-proton11",
    } <= depends
    assert not [name for name in depends if name.endswith("-dev")]
    assert {line.split()[1] for line in tool("dpkg-deb", "--contents", package).splitlines()} == {"root/root"}
    for script in ("postinst", "prerm", "postrm"):
        assert stat.S_IMODE((root / "DEBIAN" / script).stat().st_mode) == 0o755

    unit = (root / "lib/systemd/system/ferry.service").read_text()
    program = re.search(r"^ExecStart=(\S+)", unit, re.MULTILINE)[1]
    assert not list((root / "etc/ferry").iterdir()), "an upgrade could replace a site's own file"
    ferry = root / program.lstrip("/")
    assert (root / "usr/share/ferry/node.yaml").read_text() == (REPOSITORY / "deploy/node.yaml").read_text()
    assert (root / "usr/share/man/man1/ferry.1.gz").is_file()
    assert (root / "usr/share/zsh/vendor-completions/_ferry").is_file()
    check_transfer(bench, ferry)
