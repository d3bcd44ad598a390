//! Makes every option a key of the `--config` file and an `EDGEPRINT_` variable, so that each is defined once.
//!
//! A flag overrides a variable, which overrides the file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use clap::builder::BoolishValueParser;
use clap::error::ContextKind;
use clap::{Arg, ArgAction, Command, Parser};
use toml::Value;

use super::notice;

const PREFIX: &str = "EDGEPRINT_";

/// Reads the command line, the environment and the settings file. A wrong flag or value ends the process.
pub fn parse<Cli: Parser>() -> Result<Cli> {
    let command = map_options(Cli::command(), &with_variable);
    let options = option_names(&command);
    check_variables(&options)?;

    let first_look = command.clone().ignore_errors(true).try_get_matches().ok();
    let path = first_look.and_then(|matches| matches.get_one::<PathBuf>("config").cloned());
    let file = path.as_deref().map(|path| read_file(path, &options)).transpose()?.unwrap_or_default();
    let command = map_options(command, &|option| match option.get_long().and_then(|name| file.get(name)) {
        Some(value) => option.required(false).default_value(value),
        None => option,
    });
    match command.try_get_matches() {
        Ok(matches) => Ok(Cli::from_arg_matches(&matches)?),
        Err(error) => {
            if let Some(origin) = origin(&error, path.as_deref(), &file) {
                notice(format_args!("the value below is set by {origin}"));
            }
            error.exit()
        }
    }
}

fn map_options(command: Command, change: &impl Fn(Arg) -> Arg) -> Command {
    command.mut_args(change).mut_subcommands(|subcommand| map_options(subcommand, change))
}

/// The options of every command, since one file and one environment may serve several.
fn option_names(command: &Command) -> BTreeSet<String> {
    let own = command.get_arguments().filter_map(Arg::get_long).map(String::from);
    own.chain(command.get_subcommands().flat_map(option_names)).collect()
}

fn variable(option: &str) -> String {
    format!("{PREFIX}{}", option.to_uppercase().replace('-', "_"))
}

fn option_name(key: &str) -> String {
    key.to_lowercase().replace('_', "-")
}

fn with_variable(option: Arg) -> Arg {
    let Some(variable) = option.get_long().map(variable) else { return option };
    let option = option.env(variable).hide_env(true);
    if matches!(option.get_action(), ArgAction::SetTrue) {
        option.value_parser(BoolishValueParser::new())
    } else {
        option
    }
}

/// Refuses a misspelt setting. Other names get a notice only: Kubernetes makes its own from a service's name.
fn check_variables(options: &BTreeSet<String>) -> Result<()> {
    for (name, _) in env::vars_os() {
        let Some((name, key)) = name.to_str().and_then(|name| Some((name, name.strip_prefix(PREFIX)?))) else {
            continue;
        };
        if key == "DATA" || key.starts_with("TEST_") || options.iter().any(|option| variable(option) == name) {
            continue;
        }
        match resembling(&option_name(key), options) {
            Some(option) => bail!("{name} is not a setting; did you mean {}?", variable(option)),
            None => notice(format_args!("{name} is not a setting, and is ignored")),
        }
    }
    Ok(())
}

/// The option that is a slip or two of the hand away from `name`.
fn resembling<'a>(name: &str, options: &'a BTreeSet<String>) -> Option<&'a String> {
    let distance = |option: &String| strsim::damerau_levenshtein(name, option);
    options
        .iter()
        .filter(|option| distance(option) <= (option.len() / 4).clamp(1, 2))
        .min_by_key(|option| distance(option))
}

/// Each option that the file sets, with its value as a flag would have it.
fn read_file(path: &Path, options: &BTreeSet<String>) -> Result<BTreeMap<String, String>> {
    let file = path.display();
    let text = fs::read_to_string(path).with_context(|| format!("{file}: cannot read the settings"))?;
    let table: toml::Table = text.parse().with_context(|| format!("{file}: the settings are not TOML"))?;
    let mut values = BTreeMap::new();
    for (key, value) in table {
        let name = option_name(&key);
        if name == "config" || !options.contains(&name) {
            match resembling(&name, options).filter(|&option| *option != name) {
                Some(option) => bail!("{file}: {key:?} is not a setting; did you mean {option:?}?"),
                None => bail!("{file}: {key:?} is not a setting; the keys are the options in --help, in no section"),
            }
        }
        if values.insert(name, as_flag(&value)).is_some() {
            bail!("{file}: {key:?} is set twice, in two spellings; keep one");
        }
    }
    Ok(values)
}

/// A list becomes `a,b`, and a table `a=1,b=2`.
fn as_flag(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_flag).collect::<Vec<_>>().join(","),
        Value::Table(table) => {
            table.iter().map(|(key, value)| format!("{key}={}", as_flag(value))).collect::<Vec<_>>().join(",")
        }
        other => other.to_string(),
    }
}

/// The variable or file that gave the value in `error`. clap would blame a flag that the user never typed.
fn origin(error: &clap::Error, path: Option<&Path>, file: &BTreeMap<String, String>) -> Option<String> {
    let (flag, value) =
        (error.get(ContextKind::InvalidArg)?.to_string(), error.get(ContextKind::InvalidValue)?.to_string());
    let option = flag.split(' ').next()?.strip_prefix("--")?;
    if env::var(variable(option)).is_ok_and(|set| set == value) {
        return Some(variable(option));
    }
    (file.get(option) == Some(&value)).then_some(format!("{option:?} in {}", path?.display()))
}
