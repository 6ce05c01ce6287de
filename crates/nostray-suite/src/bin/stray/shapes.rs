//! The ways in which a process tree resists being found or stopped, as steps.

/// The whole command line of a member that passes for a kernel thread.
pub const DISGUISE: &str = "[kworker/0:1]";

pub fn steps(shape: &str) -> Option<&'static str> {
    Some(match shape {
        // Every system has these.
        "plain" => "spawn [ hang ]",
        "detached" => "run [ detach [ hang ] ]",
        "stubborn" => "spawn [ deaf hang ]",
        "slow_exit" => "spawn [ await-term pause=300ms ]",
        // Freeing its memory takes a while, even after the kill.
        "heavy" => "spawn [ deaf ballast=64 hang ]",
        // Linux lists a child under the thread that started it.
        "thread_child" => "spawn [ thread [ detach [ hang ] hang ] ]",
        "deep" => "deep=5",
        "wide" => "wide=6",

        // These need Unix.
        "own_group" => "spawn [ own-group hang ]",
        "own_session" => "spawn [ own-session hang ]",
        "daemon" => "run [ own-session mute fork [ hang ] ]",
        "anonymous" => "run [ own-session disguised ]",
        "stopped" => "run [ spawn [ own-session suspend hang ] await-stop ]",
        "fifo_reader" => "spawn [ read-fifo ]",
        // It forks a child only after the members have been listed and signalled.
        "last_word" => "spawn [ await-term deaf fork [ own-session hang ] ]",
        "respawner" => "spawn [ own-session deaf respawn=3 ]",
        "hopper" => "spawn [ deaf hop ]",
        "very_deep" => "deep=40",
        "very_wide" => "wide=100",

        // These need Linux.
        "headless" => "spawn [ own-session deaf headless [ hang ] ]",
        "inner_reaper" => "spawn [ own-session subreaper shape=daemon deaf hang ]",
        "traced" => "spawn [ own-session fork [ trace-me suspend hang ] await-stop deaf hang ]",
        "odd_name" => "spawn [ odd-name own-session hang ]",
        "sibling" => "sibling [ own-session hang ]",
        _ => return None,
    })
}
