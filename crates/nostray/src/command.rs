use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::{Output, Stdio, Tree};
use nostray_engine::model::ORIGIN_VARIABLE;
use nostray_engine::protocol::launcher::Launch;
use nostray_engine::runtime::OwnedTree;

/// Builds a [`Tree`], as [`std::process::Command`] builds a child.
#[derive(Clone, Debug)]
pub struct Command {
    pub(super) launch: Launch,
    streams: [Option<Stdio>; 3],
}

impl Command {
    /// A command that runs `program` with this process's environment, directory and streams.
    ///
    /// Under `nostray run` or a guard of `nostray-test`, the environment also gets `NOSTRAY_ORIGIN`,
    /// so that a leak is reported with the line of this call. [`env_clear`](Self::env_clear) drops it.
    #[track_caller]
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut launch = Launch::default();
        launch.root.program = program.as_ref().into();
        if let Some(origin) = crate::origin::of_caller() {
            (launch.root.env).push((ORIGIN_VARIABLE.into(), Some(origin.into())));
        }
        Self {
            launch,
            streams: [None, None, None],
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.launch
            .root
            .args
            .extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Adds text to the command line on Windows without quoting it, as `cmd /c` needs. Never pass
    /// it untrusted text. On other systems it is [`arg`](Self::arg).
    pub fn raw_arg(&mut self, text: impl AsRef<OsStr>) -> &mut Self {
        let root = &mut self.launch.root;
        root.raw_args.push(root.args.len());
        self.arg(text)
    }

    /// On Windows, gives the root a console without a window (`CREATE_NO_WINDOW`), so that none
    /// opens when a graphical program starts it. No polite signal can reach that console. It has
    /// no effect on other systems, or on a tree with a terminal.
    pub fn no_window(&mut self, no_window: bool) -> &mut Self {
        self.launch.root.no_window = no_window;
        self
    }

    /// Sets an environment variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.envs([(name, value)])
    }

    /// Sets environment variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        let changes = variables
            .into_iter()
            .map(|(name, value)| (name.as_ref().into(), Some(value.as_ref().into())));
        self.launch.root.env.extend(changes);
        self
    }

    /// Removes an environment variable.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.launch.root.env.push((name.as_ref().into(), None));
        self
    }

    /// Removes all environment variables, those set so far too.
    pub fn env_clear(&mut self) -> &mut Self {
        self.launch.root.clear_env = true;
        self.launch.root.env.clear();
        self
    }

    /// Sets the root's working directory.
    pub fn current_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.launch.root.cwd = Some(folder.as_ref().into());
        self
    }

    /// Sets the root's standard input.
    pub fn stdin(&mut self, stdio: impl Into<Stdio>) -> &mut Self {
        self.streams[0] = Some(stdio.into());
        self
    }

    /// Sets the root's standard output.
    pub fn stdout(&mut self, stdio: impl Into<Stdio>) -> &mut Self {
        self.streams[1] = Some(stdio.into());
        self
    }

    /// Sets the root's standard error.
    pub fn stderr(&mut self, stdio: impl Into<Stdio>) -> &mut Self {
        self.streams[2] = Some(stdio.into());
        self
    }

    /// How long [`Tree::wait`] lets members exit unaided once the root has. The default is 500 ms.
    pub fn settle(&mut self, settle: Duration) -> &mut Self {
        self.launch.timeouts.settle = settle;
        self
    }

    /// How long to wait between the polite signal and the kill. It applies when the tree is stopped
    /// after the settle, after a timeout or, on Unix, after this process's death. The default is 2
    /// s. A [`Stop`](crate::Stop) has its own.
    pub fn grace(&mut self, grace: Duration) -> &mut Self {
        self.launch.timeouts.grace = grace;
        self
    }

    /// How long to wait after a kill before survivors are named. The default is 5 s. A
    /// [`Stop`](crate::Stop) has its own.
    pub fn confirm_within(&mut self, ceiling: Duration) -> &mut Self {
        self.launch.timeouts.confirm_within = ceiling;
        self
    }

    /// Stops the tree after this long, unless the root's exit has ended it by then. Zero means never.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.launch.timeouts.timeout = Some(timeout).filter(|timeout| !timeout.is_zero());
        self
    }

    /// Stops the tree once no member has used the processor or done any I/O for this long, with
    /// [`EndedBy::Idle`](crate::EndedBy::Idle). Zero means never.
    pub fn idle_timeout(&mut self, timeout: Duration) -> &mut Self {
        self.launch.limits.idle = Some(timeout).filter(|timeout| !timeout.is_zero());
        self
    }

    /// Stops the tree once its members together use more memory than this, with
    /// [`EndedBy::Memory`](crate::EndedBy::Memory). The tree is polled, so it can overshoot. Zero
    /// means no limit.
    pub fn max_memory(&mut self, bytes: u64) -> &mut Self {
        self.launch.limits.memory = Some(bytes).filter(|&bytes| bytes > 0);
        self
    }

    /// Stops the tree once more members than this are alive, the root included, with
    /// [`EndedBy::Processes`](crate::EndedBy::Processes). The tree is polled, so it can overshoot.
    /// Zero means no limit.
    pub fn max_processes(&mut self, count: u64) -> &mut Self {
        self.launch.limits.processes = Some(count).filter(|&count| count > 0);
        self
    }

    /// Only members whose command line contains this text can be leaks. If this is called several
    /// times, any of the texts will do.
    pub fn only(&mut self, text: impl Into<String>) -> &mut Self {
        self.launch.patterns.only.push(text.into());
        self
    }

    /// Members whose command line contains this text are stopped at once, and do not count as
    /// leaks.
    pub fn allow(&mut self, text: impl Into<String>) -> &mut Self {
        self.launch.patterns.allow.push(text.into());
        self
    }

    /// Members whose command line contains this text are left running, with their descendants. The
    /// verdict is then [`Observed`](crate::Verdict::Observed). The root is never spared.
    pub fn spare(&mut self, text: impl Into<String>) -> &mut Self {
        self.launch.patterns.spare.push(text.into());
        self
    }

    /// Starts the tree. Streams that were not set are inherited.
    ///
    /// # Errors
    /// Those of [`std::process::Command::spawn`], and
    /// [`Unsupported`](io::ErrorKind::Unsupported) if no keeper can be started. Nothing has run then.
    pub fn spawn(&mut self) -> io::Result<Tree> {
        self.spawn_with([Stdio::inherit(), Stdio::inherit(), Stdio::inherit()])
    }

    /// Runs the tree to its end as [`Tree::output`] does. Unless they were set, the input is null
    /// and both outputs are captured.
    pub fn output(&mut self) -> io::Result<Output> {
        self.spawn_captured()?.output()
    }

    pub(super) fn spawn_captured(&self) -> io::Result<Tree> {
        self.spawn_with([Stdio::null(), Stdio::piped(), Stdio::piped()])
    }

    fn spawn_with(&self, defaults: [Stdio; 3]) -> io::Result<Tree> {
        let open = |index: usize| {
            self.streams[index]
                .as_ref()
                .unwrap_or(&defaults[index])
                .open(index == 0)
        };
        let ((stdin, input), (stdout, output), (stderr, errors)) = (open(0)?, open(1)?, open(2)?);
        let shared = OwnedTree::launch(&self.launch, [input, output, errors])?;
        Ok(Tree::new(
            shared,
            stdin.map(Into::into),
            stdout.map(Into::into),
            stderr.map(Into::into),
        ))
    }

    /// Applies the table of known processes, and treats every member as started by a test. This is
    /// for the `nostray-test` crate, and is not part of the public API.
    #[doc(hidden)]
    pub fn runs_tests(&mut self) -> &mut Self {
        self.launch.runs_tests = true;
        self
    }
}
