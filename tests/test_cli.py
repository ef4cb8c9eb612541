"""The command line: its exit statuses, and what it prints."""

import subprocess
import sys

from plates import write_screen


def test_a_run_its_status_and_a_query(command, client, tmp_path):
    manifest, out = write_screen(tmp_path / "files", wells=2), tmp_path / "out"
    (tmp_path / "files" / "p0_A02_1.tif").write_bytes(b"not an image")
    ran = command("run", manifest, "-o", out, "--scheduler", client.scheduler.address)
    assert ran.returncode == 3, ran.stderr
    assert "4 of 4 images" in ran.stderr
    assert "images/s, 0:00:00 left" in ran.stderr
    assert "Failed: plate p0, well A02" in ran.stderr
    assert command("status", out).stdout.startswith(
        "1 wells done, 0 pending, 1 failed.\nFailed: plate p0, well A02"
    )
    sql = "select well, status, round(closure) c from profiles order by well"
    assert command("query", out, sql, "--format", "csv").stdout == "well,status,c\nA01,ok,0.0\nA02,failed,\n"
    assert command("query", out, sql).stdout.split() == [
        "well",
        "status",
        "c",
        "A01",
        "ok",
        "0",
        "A02",
        "failed",
        "null",
    ]
    wrong = command("query", out, "select colour from wells")
    assert (wrong.returncode, "colour" in wrong.stderr, "Traceback" in wrong.stderr) == (2, True, False)


def test_bad_input_exits_2_with_one_line(command, tmp_path):
    done = command("run", tmp_path / "absent.csv", "-o", tmp_path / "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"Error: {tmp_path / 'absent.csv'}: there is no such file")
    assert len(done.stderr.splitlines()) == 1


def imported_by(statement):
    code = f"import sys; {statement}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_help_imports_nothing_heavy_and_a_client_needs_no_torch():
    assert not imported_by("import screen.cli") & {"numpy", "pandas", "torch", "distributed", "pydantic"}
    assert not imported_by("import screen.verbs.run") & {"torch", "sklearn", "matplotlib"}


def test_simulated_points_are_measured_and_analysed(command, client, tmp_path):
    (config := tmp_path / "s.yaml").write_text("simulate: {shape: [256, 400], wells: 99}")
    made = command(
        "simulate", tmp_path / "sim", "--plates", 1, "--wells", 18, "--points-only", "--config", config
    )
    assert made.stdout.strip() == str(tmp_path / "sim" / "points.csv"), made.stderr
    options = (
        "--shape",
        256,
        400,
        "--platemap",
        tmp_path / "sim/platemap.csv",
        "--scheduler",
        client.scheduler.address,
    )
    measured = command("measure", made.stdout.strip(), "-o", tmp_path / "out", *options)
    assert measured.returncode == 0, measured.stderr
    assert (tmp_path / "out" / "report.html").exists()
    with (tmp_path / "sim/platemap.csv").open("a") as platemap:
        platemap.write("\n")
    asked = command("query", tmp_path / "out", "select count(*) n from scores", "--format", "csv")
    assert asked.stdout == "n\n18\n"
    assert "changed since the hits were scored" in asked.stderr
