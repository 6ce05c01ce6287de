import nostray

done = nostray.run("setsid sleep 60 & echo $! >pid", shell=True, capture_output=True, timeout=20)
for process in done.outcome.processes:
    print(done.outcome.verdict, process.name, process.pid)
