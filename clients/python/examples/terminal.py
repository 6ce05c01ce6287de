"""Types a job into bash on a terminal. Closing the terminal ends the job, in spite of `nohup`."""

import pexpect

import nostray

argv, tree = nostray.wrap(["bash", "--norc"])
with pexpect.spawn(argv[0], argv[1:], encoding="utf-8") as terminal, tree:
    terminal.sendline("nohup sleep 60 >/dev/null 2>&1 & echo started $!")
    terminal.expect(r"started \d+\s")
    print("shell", tree.pid)
    print("running", *(process.pid for process in tree.processes()))
    print(tree.close().verdict)
