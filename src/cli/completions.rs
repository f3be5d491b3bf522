//! `jmsgate completions`

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Command, Fatal, terminal};

#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(jmsgate completions bash)
  jmsgate completions fish > ~/.config/fish/completions/jmsgate.fish")]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<(), Fatal> {
        // The generator panics if a write fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "jmsgate", &mut script);
        Ok(terminal::print(&script)?)
    }
}
