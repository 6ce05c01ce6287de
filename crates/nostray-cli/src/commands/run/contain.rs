//! `nostray contain`: `run` with other defaults, and with no settings but its flags.

use nostray_engine::os::SingleThreaded;
use nostray_engine::runtime::Exit;

use super::settings::TreeOptions;
use super::{AFTER_HELP, Invocation, RunOptions, Verb};
use crate::config::{Config, Order, env};
use crate::report::reporter::ResultOptions;
use crate::rules::severity::Reaction;
use crate::status::Failure;

const ON_LEAK_HELP: &str =
    "What to do about a process that is left running; it is stopped in any case [default: ignore]";

pub const STOP_ORDER_HELP: &str =
    "Signal all processes at once, or each when its parent has gone [default: parents-first]";

#[derive(clap::Args, Debug, Default)]
#[command(after_help = AFTER_HELP, args_override_self = true, mut_args = env::without_variable)]
#[command(mut_arg("on_leak", |option| option.help(ON_LEAK_HELP)))]
#[command(mut_arg("stop_order", |option| option.help(STOP_ORDER_HELP)))]
pub struct Contain {
    #[command(flatten)]
    pub(super) tree: TreeOptions,

    /// Leave build daemons running, and wait for other known processes, as `run` does
    #[arg(long)]
    pub(super) known: bool,

    #[command(flatten)]
    pub(super) options: RunOptions,

    #[command(flatten)]
    result: ResultOptions,
}

impl Contain {
    pub fn execute(self, process: SingleThreaded) -> Result<Exit, Failure> {
        let defaults = Config {
            on_leak: Some(Reaction::Ignore),
            known: Some(self.known),
            stop_order: Some(Order::ParentsFirst),
            github: Some(false),
            ..Config::default()
        };
        let invocation = Invocation {
            verb: Verb::Contain,
            servers: Default::default(),
            guard: self.tree.into(),
            options: self.options,
            reporter: self.result.into(),
        };
        invocation.execute(process, || Ok(defaults))
    }
}
