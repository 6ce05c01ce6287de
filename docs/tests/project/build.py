import subprocess

subprocess.Popen(["seq", "1000000"], stdout=subprocess.PIPE).wait()
