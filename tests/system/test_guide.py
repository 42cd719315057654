"""Follows docs/guide.md word for word, with only its ports changed."""

import json
import re

from harness import FERRY, REPOSITORY, wait_until


def test_the_guide_sets_up_a_regional_exchange(bench):
    site = (REPOSITORY / "deploy/region.yaml").read_text()
    ports = {port: str(bench.free_port()) for port in re.findall(r"\b(?:74\d\d|2575)\b", site)}

    def on_free_ports(text):
        return re.sub(rf"\b({'|'.join(ports)})\b", lambda found: ports[found[1]], text)

    for name in ("build", "deploy"):
        (bench.folder / name).mkdir()
    (bench.folder / "build/ferry").symlink_to(FERRY)
    (bench.folder / "deploy/region.yaml").write_text(on_free_ports(site))
    blocks = re.findall(r"```sh\n(.*?)```", on_free_ports((REPOSITORY / "docs/guide.md").read_text()), re.S)
    start = next(number for number, block in enumerate(blocks) if "site run" in block)
    folder = bench.folder / "east-region"

    def shell(script, cwd):
        prelude = f"set -ex; PATH={bench.folder}/build:$PATH\n"
        return bench.spawn("-c", prelude + script, program="bash", name="the guide", cwd=cwd)

    shell("".join(blocks[:start]), bench.folder).wait()
    shell(f"exec {blocks[start]}", folder).wait_for_output("ready")
    second_terminal = shell("".join(blocks[start:][1:]), folder)
    output = second_terminal.wait(timeout=300).stdout

    centre = folder / "nodes/centre"
    study = centre / "in/hospital-b/study-4711"
    assert sorted((file.name, file.stat().st_size) for file in study.iterdir()) == [
        (f"{number}.dcm", 500_000) for number in (1, 2, 3)
    ]
    results = ["hello from hospital-a", "HGB 135 g/L", "glucose 5.4 mmol/L", "K 7.2 mmol/L"]
    wait_until(
        lambda: sorted((centre / "results.txt").read_text().splitlines()) == sorted(results),
        "each result, once",
    )
    assert "MSA|AA|1042" in output and '"hl7_sending_facility":"东区医院"' in output
    assert "PID|1||0001||张三" in output and "link.down" in output
    assert re.search(r"^centre +standby ", output, re.M)
    assert "path: hospital-a > standby > centre" in output
    assert "as node centre has seen them" in output
    assert "sys.dead-letters has no messages" in output

    bench.cli("site", "build", "site.yaml", "--out", "production", cwd=folder)
    with open(folder / "site.yaml", "a") as file:
        file.write("  hospital-d: {group: hospital}\n")
    built = json.loads(
        bench.cli("site", "build", "site.yaml", "--out", "production", "--json", cwd=folder).stdout
    )
    assert (built["new"], sorted(built["changed"])) == (["hospital-d"], ["hub", "standby"])
