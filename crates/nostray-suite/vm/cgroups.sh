#!/bin/sh
# The tests of cgroups. scripts/test-cgroups runs them in a virtual machine.
# Each command in single quotes is expanded by the shell that runs it.
# shellcheck disable=SC2016
grep -q nostray_test_machine /proc/cmdline || {
    echo "these tests change cgroups, so run them through scripts/test-cgroups"
    exit 1
}
uname -r
echo '+memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
chmod 1777 /tmp
cp /opt/setpriv /opt/sudo
chmod 4755 /opt/sudo
cd /tmp || exit
failed=0 number=0

# Gives the next test a cgroup that is delegated to the user with this id.
begin() {
    name=$1 user=${2:-1000} number=$((number + 1))
    cgroup=/sys/fs/cgroup/test-$number
    rm -rf /tmp/*
    mkdir "$cgroup"
    chown "$user" "$cgroup" "$cgroup/cgroup.procs" "$cgroup/cgroup.subtree_control"
}

# Becomes the command, as the test's user and in the test's cgroup.
enter() {
    echo 0 >"$cgroup/cgroup.procs"
    exec /opt/setpriv --reuid "$user" --regid "$user" --clear-groups "$@" >out 2>&1
}

run() {
    (enter nostray run --json report "$@")
    status=$?
}

expect() {
    if "$@"; then
        echo "ok: $name: $*"
    else
        echo "FAILED: $name: $*"
        cat out
        failed=$((failed + 1))
    fi
}

reports() { tr -d ' \n' <report | grep -q "$1"; }
is_empty() { grep -q 'populated 0' "$cgroup/cgroup.events"; }
is_as_it_was() {
    [ -z "$(find "$cgroup" -mindepth 1 -type d)$(cat "$cgroup/cgroup.subtree_control")" ]
}
eventually() {
    for _ in $(seq 600); do
        "$@" && return
        sleep 0.1
    done
    return 1
}

# It fills 200 MiB, which is the most that a fault can cost.
hog='dd if=/dev/zero of=/dev/null bs=200M count=100'

begin "a daemon outgrows the memory"
run --max-memory 40M -- sh -c "(setsid $hog &); sleep 60"
cat out
expect [ $status = 124 ]
expect reports '"ended_by":"memory".*"tree":"confirmed"'
expect reports '"method":"cgroup".*"biggest":\[{"pid":[0-9]*,"name":"dd"'
expect is_empty
expect is_as_it_was

begin "the kernel kills the command before the guard looks"
# shellcheck disable=SC2086
run --max-memory 1K -- $hog
cat out
expect [ $status = 124 ]
expect reports '"ended_by":"memory".*"method":"cgroup"'
expect is_as_it_was

begin "the guard stays outside, and the ceilings are set"
run --max-memory 64M --max-processes 10 -- sh -c \
    'cd /sys/fs/cgroup$(cut -d: -f3 /proc/$$/cgroup); cat memory.max pids.max /proc/$PPID/cgroup'
expect [ $status = 0 ]
expect [ "$(head -2 out | xargs)" = "75497472 4416" ]
expect grep -q -- '-guard$' out
expect is_as_it_was

begin "a fork storm"
run --max-processes 20 -- sh -c 'for _ in $(seq 150); do sleep 60 & done; wait'
cat out
expect reports '"ended_by":"processes".*"tree":"confirmed".*"method":"cgroup"'
expect is_empty
expect is_as_it_was

become_root='sudo --reuid 0 sh -c "touch ready; exec sleep 60" & until [ -e ready ]; do sleep 0.1; done'

begin "a process under sudo is killed"
run --max-processes 20 --grace 0.1 -- sh -c "$become_root"
expect reports '"tree":"confirmed".*"fate":"killed"'
expect is_empty

begin "without a limit there is no cgroup, and that process survives"
run --grace 0.1 --confirm-within 0.5 -- sh -c "cat /proc/self/cgroup; $become_root"
expect grep -q "^0::/test-$number$" out
expect reports '"tree":"unconfirmed"'
echo 1 >"$cgroup/cgroup.kill"

begin "a spared process is moved out, and lives through the kill of another"
run --max-memory 64M --grace 0.1 --spare 'sleep 61' -- sh -c 'trap "" TERM; n=6; sleep ${n}1 & sleep ${n}2 &'
expect reports '"fate":"killed".*"method":"cgroup"'
expect [ "$(tr '\0' ' ' <"/proc/$(cat "$cgroup/cgroup.procs")/cmdline")" = 'sleep 61 ' ]
expect is_as_it_was
echo 1 >"$cgroup/cgroup.kill"

for victim in command keeper; do
    begin "the $victim is killed"
    enter nostray run --max-memory 64M -- sh -c 'setsid sleep 60 & cat /proc/$$/cgroup; echo $PPID >keeper; wait' &
    echo $! >'command'
    eventually [ -s keeper ]
    expect grep -q -- '-tree$' out
    kill -KILL "$(cat $victim)"
    expect eventually is_empty
    expect is_as_it_was
    wait
done

begin "an inner guard's cgroups are removed too"
run --max-memory 99M --timeout 5 --signal KILL -- nostray run --max-memory 64M -- sh -c 'cat /proc/$$/cgroup; sleep 60'
expect grep -q -- '-tree/.*-tree$' out
expect is_empty
expect is_as_it_was

begin "a command that does not start"
run --max-memory 64M -- ./missing
expect [ $status = 127 ]
expect reports start_error
expect is_as_it_was

begin "the doctor"
(enter nostray doctor)
expect grep -q 'limits use: *a cgroup' out

begin "a cgroup with a stranger in it is left alone"
(enter sh -c 'nostray run --json report --max-memory 64M true; true')
expect reports '"method":"polling"'

begin "root leaves a cgroup alone that is not marked as delegated" 0
run --max-memory 40M -- sh -c "$hog"
expect reports '"ended_by":"memory".*"method":"polling"'

if [ -e /opt/setfattr ]; then
    begin "root uses one that is" 0
    /opt/setfattr -n user.delegate -v 1 "$cgroup"
    run --max-memory 64M -- true
    expect reports '"method":"cgroup"'
    expect is_as_it_was
else
    echo "skipped the test of root's cgroup, which needs setfattr"
fi

echo "$failed failed"
