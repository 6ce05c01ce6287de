import subprocess
from pathlib import Path


def test_tidy():
    subprocess.run(["true"], check=True)


def test_leaks():
    Path("pid").write_text(str(subprocess.Popen(["sleep", "60"], start_new_session=True).pid))
