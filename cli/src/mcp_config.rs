//! Reads an MCP configuration with the variables and files of this machine.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tenzro_mcp_gateway::{Config, Surroundings};

use crate::text_file;

/// This process's environment and files. It notes each file that is asked for.
#[derive(Default)]
pub struct Machine {
    quoted: RefCell<Vec<PathBuf>>,
    /// It gives a value for everything, so that a configuration is read to its end.
    makes_up: bool,
}

impl Surroundings for Machine {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().or_else(|| self.made_up())
    }

    fn file(&self, path: &Path) -> Option<String> {
        self.quoted.borrow_mut().push(path.into());
        text_file::read(path).ok().or_else(|| self.made_up())
    }
}

impl Machine {
    fn made_up(&self) -> Option<String> {
        self.makes_up.then(|| "x".into())
    }
}

pub fn read_mcp_config(path: &Path) -> Result<Config> {
    Ok(read_with_files(path)?.0)
}

/// Those that it names as `${file:PATH}` or `envFile`, as far as it can be read here.
pub fn files_quoted_by(path: &Path) -> Vec<PathBuf> {
    let machine = Machine {
        makes_up: true,
        ..Machine::default()
    };
    _ = text_file::read(path).map(|text| Config::parse(&text, path, &machine));
    machine.quoted.take()
}

/// With the file itself, and those that it quotes.
pub fn read_with_files(path: &Path) -> Result<(Config, Vec<PathBuf>)> {
    let machine = Machine::default();
    let config = Config::parse(&text_file::read(path)?, path, &machine)
        .with_context(|| path.display().to_string())?;
    Ok((
        config,
        [vec![path.to_owned()], machine.quoted.take()].concat(),
    ))
}
