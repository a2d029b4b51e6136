//! Shell completions and the manual page, both made from the command line's definition.

use clap::CommandFactory;
use clap_mangen::Man;
use faultsweep_sweep::{Context, Result};

use super::PASSED;
use super::args::Cli;
use super::terminal::print;

pub fn completions(shell: clap_complete::Shell) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "faultsweep", &mut script);
    print(String::from_utf8_lossy(&script).trim_end());
    PASSED
}

/// One page, with a section for each subcommand.
pub fn man() -> Result<u8> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let mut render = || {
        let top = Man::new(command.clone());
        for section in [
            Man::render_title,
            Man::render_name_section,
            Man::render_synopsis_section,
            Man::render_description_section,
            Man::render_options_section,
        ] {
            section(&top, &mut page)?;
        }
        for subcommand in command
            .get_subcommands()
            .filter(|subcommand| !subcommand.is_hide_set())
        {
            let (own, mut sections) = (Man::new(subcommand.clone()), Vec::new());
            for section in [
                Man::render_description_section,
                Man::render_synopsis_section,
                Man::render_options_section,
            ] {
                section(&own, &mut sections)?;
            }
            let sections = String::from_utf8_lossy(&sections)
                .replace(".SH DESCRIPTION\n", "")
                .replace(".SH ", ".SS ");
            page.extend(
                format!(
                    ".SH \"FAULTSWEEP {}\"\n{sections}",
                    subcommand.get_name().to_uppercase()
                )
                .bytes(),
            );
        }
        top.render_extra_section(&mut page)
    };
    render().context("write the manual page")?;
    print(
        String::from_utf8_lossy(&page)
            .replace(".SH EXTRA", ".SH \"EXIT STATUS\"")
            .trim_end(),
    );
    Ok(PASSED)
}
